import { checkMayControl } from '../../deploy/features.js';
import { exceptKeyConflicts, rejoin } from '../../flow/rejoin.js';
import type { Halt } from '../../run/changes.js';
import { cancelFailure } from '../../run/control.js';
import type { ControlEvent, Reply } from '../../run/events.js';
import { isFinal, type RunState } from '../../run/run.js';
import { advanceLocked, type LockedRun } from '../../runtime/advance-locked.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Session } from '../../store/connection/session.js';
import { requireOfWorkers } from '../../store/fleet/retirement.js';
import { readStatus } from '../../store/runs/read-status.js';
import { haltSteps, jobsAmong } from '../../store/steps/halt-steps.js';
import { reviveJobs } from '../../store/steps/revive.js';
import { checkFlag, checkKey, checkOptions } from '../../values/limits.js';
import { slices } from '../../values/slices.js';
import { runNow, type RunNow } from './run-now.js';

const DONE = { cancel: 'cancelled', pause: 'paused', resume: 'resumed', retry: 'retried' } as const;

/** What can be done to a run. `runNow` moves only stored times, so it is no event for the rule book. */
export type Control = ControlEvent | RunNow;

/** What `cancel`, `pause`, `resume`, `retry` or `runNow` did to a run. */
export interface ControlResult {
  readonly runId: string;
  readonly changed: boolean;
  /** What was done, or why nothing was. */
  readonly outcome:
    | 'cancelled'
    | 'paused'
    | 'resumed'
    | 'retried'
    | 'expedited'
    | 'not-delayed'
    | Exclude<Reply, 'applied' | 'duplicate' | 'unknown-signal' | 'no-wait-left'>
    | 'key-conflict';
  /** The run's state afterwards. */
  readonly state: RunState;
}

export interface CancelOptions {
  /** False leaves completed steps as they are. On a run that is compensating, it gives that up. */
  readonly compensate?: boolean;
  /** Shown with the run and its steps. */
  readonly reason?: string;
}

export function cancelEvent(options: CancelOptions): ControlEvent {
  checkOptions(options, ['compensate', 'reason'], 'options');
  const compensate = checkFlag(options.compensate ?? true, 'compensate');
  return {
    type: 'cancel',
    compensate,
    reason: options.reason === undefined ? undefined : checkKey(options.reason, 'reason'),
  };
}

/** Runs locked in one transaction. */
export const CONTROL_BATCH = 500;
/** A call follows its messages through this many rounds, and leaves any further ones to the workers. */
const MAX_ROUNDS = 50;

/** Applies one event to up to CONTROL_BATCH jobs and workflow runs, and their descendants. Unknown ids are left out. */
export async function controlRuns(
  runtime: Runtime,
  ids: readonly string[],
  event: Control,
): Promise<ControlResult[]> {
  if (runtime.clock.isDoubtful) await runtime.clock.read(runtime.calls);
  await checkMayControl(runtime, event.type);
  if (event.type === 'runNow') return runNow(runtime, ids, event);
  const conflicts = new Set<string>();
  const changedJobs = new Set(
    await exceptKeyConflicts(ids, conflicts, (runIds) => controlJobs(runtime, runIds, event)),
  );
  const others = ids.filter((id) => !changedJobs.has(id));
  let replies = new Map<string, Reply>();
  if (others.length > 0) {
    const advanced = await exceptKeyConflicts(others, conflicts, (runIds) =>
      advanceLocked(runtime, runtime.calls, runIds, {
        lock: 'wait',
        event,
        async alongside(session, changed, news) {
          await checkWorkers(runtime, session, event, changed);
          if (event.type === 'retry')
            await rejoin(
              session,
              changed.map(({ id }) => id),
              news,
            );
        },
      }),
    );
    replies = advanced.replies;
    await deliver(runtime, advanced.messaged);
  }
  return (await readStatus(runtime.calls, ids)).map(({ id, state }) => {
    if (conflicts.has(id)) return { runId: id, changed: false, outcome: 'key-conflict', state };
    const reply = changedJobs.has(id) ? 'applied' : (replies.get(id) ?? whyJobIsUnchanged(event, state));
    const outcome = reply === 'applied' ? DONE[event.type] : (reply as ControlResult['outcome']);
    return { runId: id, changed: reply === 'applied', outcome, state };
  });
}

/** Drains the inboxes that an action wrote to, so that it has reached every descendant even with no worker. */
export async function deliver(runtime: Runtime, messaged: ReadonlySet<string>): Promise<void> {
  let ids = [...messaged];
  try {
    for (let round = 0; round < MAX_ROUNDS && ids.length > 0; round++) {
      const next = new Set<string>();
      for (const batch of slices(ids, CONTROL_BATCH)) {
        for (const id of (await advanceLocked(runtime, runtime.calls, batch, { lock: 'wait' })).messaged)
          next.add(id);
      }
      ids = [...next];
    }
  } catch (error) {
    // The action itself has committed, and its messages are safe in the inbox.
    runtime.log.trouble('Delivering messages', error);
  }
}

/** A plain job has no run row: its one step is all there is to change. */
async function controlJobs(runtime: Runtime, ids: readonly string[], event: ControlEvent): Promise<string[]> {
  const news = runtime.news();
  let changed: string[];
  if (event.type === 'retry') {
    changed = await runtime.calls.transaction(async (session) => {
      const revived = await reviveJobs(session, ids);
      if (revived.length > 0) await rejoin(session, revived, news);
      return revived;
    });
    news.look = true;
  } else {
    const failure = event.type === 'cancel' ? cancelFailure(event.reason) : undefined;
    const halt: Halt =
      event.type === 'cancel'
        ? { type: 'stop', compensate: false, reason: failure!.message, awaited: [] }
        : event;
    const halted = await runtime.calls.transaction(async (session) => {
      await checkWorkers(runtime, session, event);
      return haltSteps(session, jobsAmong(ids), halt);
    });
    if (failure) for (const { runId, kind } of halted) news.addFinished(runId, kind, 'cancelled', failure);
    news.addHalt(halt);
    changed = halted.map(({ runId }) => runId);
  }
  if (changed.length > 0) runtime.hints.publish(news);
  return changed;
}

/** A pause, and a graph that a retry brings back to life, must be understood by every live worker. */
async function checkWorkers(
  { catalog }: Runtime,
  session: Session,
  { type }: ControlEvent,
  runs: readonly LockedRun[] = [],
): Promise<void> {
  const features = type === 'pause' ? ['pause'] : [];
  if (type === 'retry') {
    for (const hash of new Set(runs.map(({ definition }) => definition)))
      features.push(...(await catalog.load(session, hash)).features);
  }
  if (features.length > 0) await requireOfWorkers(session, features);
}

function whyJobIsUnchanged({ type }: ControlEvent, state: RunState): Reply {
  if (type === 'retry') return state === 'failed' ? 'kind-retired' : 'not-failed';
  if (isFinal(state) || type === 'cancel') return 'already-finished';
  return type === 'pause' ? 'already-paused' : 'not-paused';
}
