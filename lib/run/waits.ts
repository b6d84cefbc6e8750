import type { Expression, SleepNode, WaitNode } from '../graph/definition.js';
import { toMilliseconds } from '../values/duration.js';
import { NOTHING } from '../values/payload.js';
import type { Draft } from './draft.js';
import { valueOf } from './evaluate.js';
import type { Reply, SignalEvent } from './events.js';
import { isFinal, Mark } from './run.js';

export function startWait(draft: Draft, index: number): void {
  const node = draft.node<WaitNode | SleepNode>(index);
  const until = node.type === 'sleep' ? node.duration : node.timeout;
  if (until) (draft.progress.timers ??= {})[index] = dueTime(draft, until, node.id);
  draft.setMark(index, Mark.waiting);
  continueWait(draft, index);
}

/** Ends a wait or a sleep if it can. A signal that is in hand wins over a timeout that is due. */
export function continueWait(draft: Draft, index: number): void {
  if (draft.state === 'paused') return;
  const node = draft.node<WaitNode | SleepNode>(index);
  const { signals = [], timers } = draft.progress;
  const position = node.type === 'wait' ? signals.findIndex(({ name }) => name === node.signal) : -1;
  if (position >= 0) return draft.complete(index, signals.splice(position, 1)[0]!.payload);
  if ((timers?.[index] ?? Infinity) > draft.environment.now) return;
  if (node.type === 'sleep') return draft.complete(index, NOTHING);
  if (node.onTimeout === 'continue') return draft.complete(index, 'null');
  draft.fail(index, {
    name: 'WaitTimeoutError',
    code: 'WAIT_TIMEOUT',
    message: `No "${node.signal}" signal came before the wait's timeout.`,
  });
}

/** Keeps a signal for the next wait of its name, if one can still come. */
export function keepSignal(draft: Draft, { name, payload, id }: SignalEvent): Reply {
  const { progress } = draft;
  const waits = draft.graph.nodes.flatMap((node, index) =>
    node.type === 'wait' && node.signal === name ? [index] : [],
  );
  if (waits.length === 0) return 'unknown-signal';
  const identity = id === undefined ? undefined : JSON.stringify([name, id]);
  if (identity && progress.signalIds?.includes(identity)) return 'duplicate';
  if (isFinal(draft.state)) return 'already-finished';
  if (progress.ending) return 'already-ending';

  // A wait that failed or was cancelled counts, since a retry starts it again.
  const takers = waits.filter(
    (index) => draft.mark(index) !== Mark.completed && draft.mark(index) !== Mark.skipped,
  );
  const kept = progress.signals?.filter((signal) => signal.name === name).length ?? 0;
  if (kept >= takers.length) return 'no-wait-left';

  (progress.signals ??= []).push({ name, payload });
  if (identity) (progress.signalIds ??= []).push(identity);
  for (const index of takers) if (draft.mark(index) === Mark.waiting) draft.candidates.add(index);
  return 'applied';
}

function dueTime(draft: Draft, until: Expression, nodeId: string): number {
  const value = valueOf(draft, until);
  if (value instanceof Date) return value.getTime();
  return draft.environment.now + toMilliseconds(value, `The duration of "${nodeId}"`);
}
