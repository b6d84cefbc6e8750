import type { ReactNode } from 'react';
import { capitalized } from '../lib/format.js';

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'wait' | 'idle';

const RING = 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2';
const ICONS = {
  check: 'm3 8.5 3.5 3.5L13 4.5',
  cross: 'm4 4 8 8m0-8-8 8',
  play: 'M5 3v10l8-5z',
  pause: 'M5.5 3.5v9m5-9v9',
  clock: `${RING}M8 5v3l2 1.5`,
  ring: RING,
  barred: `${RING}M4 12l8-8`,
  undo: 'M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7',
  alert: `${RING}M8 5v3.2M8 10.8v.1`,
  theme: 'M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a5.5 5.5 0 0 0 7 7',
};
export type IconName = keyof typeof ICONS;

/** Each state has a shape as well as a colour. */
const LOOKS: Readonly<Record<string, readonly [Tone, IconName]>> = {
  completed: ['good', 'check'],
  failed: ['bad', 'cross'],
  discarded: ['bad', 'cross'],
  cancelled: ['idle', 'barred'],
  skipped: ['idle', 'barred'],
  running: ['busy', 'play'],
  waiting_child: ['busy', 'play'],
  available: ['busy', 'clock'],
  scheduled: ['wait', 'clock'],
  delayed: ['wait', 'clock'],
  waiting: ['wait', 'clock'],
  retrying: ['warn', 'undo'],
  compensating: ['warn', 'undo'],
  paused: ['warn', 'pause'],
  stuck: ['warn', 'alert'],
};

export function lookOf(state: string): { tone: Tone; icon: IconName } {
  const [tone, icon] = LOOKS[state] ?? ['idle', 'ring'];
  return { tone, icon };
}

export function Icon({ name, size = 14 }: { name: IconName; size?: number }): ReactNode {
  return (
    <svg className="icon" viewBox="0 0 16 16" width={size} height={size} aria-hidden>
      <path d={ICONS[name]} />
    </svg>
  );
}

/** Shows a state, or other words in that state's look. */
export function Badge({ state, children }: { state: string; children?: ReactNode }): ReactNode {
  const { tone, icon } = lookOf(state);
  return (
    <span className="badge" data-tone={tone}>
      <Icon name={icon} size={12} />
      {children ?? capitalized(state.replace('_', ' for '))}
    </span>
  );
}
