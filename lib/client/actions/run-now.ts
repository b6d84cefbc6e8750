import { isFinal, type RunState } from '../../run/run.js';
import type { Runtime } from '../../runtime/runtime.js';
import { readStatus } from '../../store/runs/read-status.js';
import { endDelays } from '../../store/steps/end-delays.js';
import { checkFlag } from '../../values/limits.js';

export interface RunNowOptions {
  /**
   * Whether to end a `delay`, a `runAt`, a debounce or a snooze too, and not only the backoff after a failed attempt.
   * True by default for runs that are named by id. False for a filter, which may match work that is meant for next week.
   */
  readonly includeDelayed?: boolean;
}

export interface RunNow extends Required<RunNowOptions> {
  readonly type: 'runNow';
}

interface RunNowResult {
  readonly runId: string;
  readonly changed: boolean;
  readonly outcome: 'expedited' | 'not-delayed' | 'already-paused' | 'already-finished';
  readonly state: RunState;
}

export function runNowAction({ includeDelayed }: RunNowOptions, { byId }: { byId: boolean }): RunNow {
  return { type: 'runNow', includeDelayed: checkFlag(includeDelayed ?? byId, 'includeDelayed') };
}

/** Ends the backoffs, and perhaps the delays, of jobs and workflow runs. Unknown ids are left out. */
export async function runNow(
  runtime: Runtime,
  ids: readonly string[],
  action: RunNow,
): Promise<RunNowResult[]> {
  const runs = await readStatus(runtime.calls, ids);
  const active = runs.filter(({ state }) => state !== 'paused' && !isFinal(state)).map(({ id }) => id);
  const expedited = new Set(await runtime.calls.transaction((session) => endDelays(session, active, action)));
  if (expedited.size > 0) {
    const news = runtime.news();
    news.addDue('wait');
    runtime.hints.publish(news);
  }
  return runs.map(({ id, state }) => {
    const changed = expedited.has(id);
    return { runId: id, changed, outcome: changed ? 'expedited' : whyUnchanged(state), state };
  });
}

function whyUnchanged(state: RunState): RunNowResult['outcome'] {
  if (isFinal(state)) return 'already-finished';
  return state === 'paused' ? 'already-paused' : 'not-delayed';
}
