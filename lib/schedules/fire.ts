import { BATCH_BYTES, BATCH_ROWS, isolating, isOutage } from '../runtime/batcher.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Submission } from '../runtime/submission.js';
import { commit } from '../store/commit.js';
import { withSavepoint } from '../store/connection/savepoint.js';
import type { Session } from '../store/connection/session.js';
import type { Duty } from '../store/schedule-pins.js';
import { lockDueSchedules, saveCursors, type DueSchedule, type NamedCursor } from '../store/schedules.js';
import { nextSlot } from '../values/cron.js';
import { FeatureUnsupportedError, KindRetiredError } from '../values/errors.js';
import { messageOf, toStorableText } from '../values/text.js';
import { busyAmong, runMaker } from './runs.js';
import { planSlots, withSkips, type Plan } from './slots.js';

const SCHEDULES_PER_PASS = 250;
/** Shared among the schedules of a pass, so that a long catch-up goes in short transactions. */
const SLOTS_PER_PASS = 500;
/** A slot this late is missed even though a worker was there. A longer lease, which a heal waits out, extends it. */
const LATENESS = 60_000;
/** A worker that takes over answers for this long before its start. No longer: the other may be dead, with a lease. */
const HANDOVER = 1000;
const MAX_FAILURES = 10;
const RETRY_DELAY = 1000;
const ERROR_LENGTH = 1000;

interface Fire {
  readonly schedule: DueSchedule;
  /** Absent if this process cannot work out the slots, as when its Node is too old to know the zone. */
  plan?: Plan;
  readonly runs: Submission[];
  error?: string;
  /** A live worker lacks a feature of the graph. That ends with the rollout, so it is no failure. */
  postponed?: boolean;
}

/** Fires one batch of the due schedules that have these pins, and says whether there were any. */
export async function fireSchedules(
  runtime: Runtime,
  duties: readonly Duty[],
  startedAt: number,
): Promise<boolean> {
  const attended = new Map(
    duties.map(({ subject, precededBy }) => [subject, startedAt - Math.min(precededBy, HANDOVER)]),
  );
  const fires = await runtime.db.transaction(async (session) => {
    const due = await lockDueSchedules(session, duties, SCHEDULES_PER_PASS);
    if (due.length === 0) return [];
    const prepared = await prepare(runtime, session, due, attended);
    await writeRuns(session, prepared);
    await saveCursors(session, prepared.map(cursorAfter));
    return prepared;
  });
  if (fires.length === 0) return false;
  const news = runtime.news();
  for (const fire of fires) {
    if (fire.error === undefined) for (const run of fire.runs) news.addChanges(run);
    else logFailure(runtime, fire);
  }
  runtime.hints.publish(news);
  return true;
}

/**
 * Builds runs until one statement is full. What is left stays due for the next pass.
 * `attended` says since when a worker has been there for each subject.
 */
async function prepare(
  runtime: Runtime,
  session: Session,
  due: readonly DueSchedule[],
  attended: ReadonlyMap<string, number>,
): Promise<Fire[]> {
  const busy = await busyAmong(session, due);
  const lateness = Math.max(LATENESS, 2 * runtime.settings.worker.lease);
  const fires: Fire[] = [];
  let rows = 0;
  let bytes = 0;
  const isFull = (): boolean => rows >= BATCH_ROWS || bytes >= BATCH_BYTES;
  for (const schedule of due) {
    if (isFull()) break;
    const { name, subject, now } = schedule;
    // A slot that has failed is owed its ten tries, however late they make it. Those behind it are not.
    const isRetry = schedule.retryAt !== null && now - schedule.retryAt < lateness;
    const onTimeFrom = isRetry ? schedule.nextFireAt : Math.max(attended.get(subject)!, now - lateness + 1);
    const maxSlots = isRetry ? 1 : Math.ceil(SLOTS_PER_PASS / due.length);
    const fire: Fire = { schedule, runs: [] };
    fires.push(fire);
    try {
      const plan = (fire.plan = planSlots(schedule, { now, onTimeFrom, busy: busy.has(name), maxSlots }));
      if (plan.slots.length === 0) continue;
      const make = await runMaker(runtime, session, schedule);
      for (const [index, slot] of plan.slots.entries()) {
        if (isFull()) {
          fire.plan = { ...plan, slots: plan.slots.slice(0, index), nextFireAt: slot };
          break;
        }
        const run = make(slot);
        fire.runs.push(run);
        rows += run.rows;
        bytes += run.bytes;
      }
    } catch (error) {
      fail([fire], error);
    }
  }
  return fires;
}

async function writeRuns(session: Session, fires: readonly Fire[]): Promise<void> {
  const ready = fires.filter(({ runs, error }) => runs.length > 0 && error === undefined);
  if (ready.length === 0) return;
  const write = async (some: readonly Fire[]): Promise<void> => {
    const kinds = [...new Set(some.flatMap(({ schedule }) => schedule.kinds))];
    const { retired } = await commit(session, { created: some.flatMap(({ runs }) => runs), kinds });
    if (retired.length > 0) throw new KindRetiredError(retired);
  };
  await isolating(ready, (some) => withSavepoint(session, () => write(some)), fail);
}

/** An outage is no schedule's fault, so it ends the pass and counts against none. */
function fail(fires: readonly Fire[], error: unknown): void {
  if (isOutage(error)) throw error;
  for (const fire of fires) {
    fire.error = toStorableText(messageOf(error), ERROR_LENGTH);
    fire.postponed = error instanceof FeatureUnsupportedError;
  }
}

function failedSlot({ schedule, plan }: Fire): number {
  return plan?.slots[0] ?? schedule.nextFireAt;
}

function givesUp({ schedule, plan, postponed }: Fire): boolean {
  return plan !== undefined && !postponed && schedule.consecutiveFailures + 1 >= MAX_FAILURES;
}

function cursorAfter(fire: Fire): NamedCursor {
  const { schedule, plan, runs, error } = fire;
  const settled = { ...schedule, consecutiveFailures: 0, retryAt: null };
  if (plan && error === undefined) {
    return {
      ...settled,
      nextFireAt: plan.nextFireAt,
      lastFireAt: plan.slots.at(-1) ?? schedule.lastFireAt,
      lastRunId: runs.at(-1)?.runId ?? schedule.lastRunId,
      lastError: runs.length > 0 ? null : schedule.lastError,
      skipped: withSkips(schedule, plan.skips),
    };
  }
  const slot = failedSlot(fire);
  const skips = plan?.skips.filter(({ to }) => to < slot) ?? [];
  if (givesUp(fire)) {
    const skipped = withSkips(schedule, [...skips, { from: slot, to: slot, reason: 'failed', error }]);
    return {
      ...settled,
      nextFireAt: nextSlot(schedule.cron, schedule.timezone, slot),
      lastError: error!,
      skipped,
    };
  }
  return {
    ...schedule,
    nextFireAt: slot,
    consecutiveFailures: schedule.consecutiveFailures + (fire.postponed ? 0 : 1),
    retryAt: schedule.now + RETRY_DELAY,
    lastError: error!,
    skipped: withSkips(schedule, skips),
  };
}

function logFailure({ log }: Runtime, fire: Fire): void {
  const { schedule, error } = fire;
  const slot = `its slot at ${new Date(failedSlot(fire)).toISOString()}`;
  if (givesUp(fire))
    log.error(`Schedule "${schedule.name}" skipped ${slot} after ${MAX_FAILURES} failures: ${error}`);
  else if (schedule.retryAt === null)
    log.warn(`Schedule "${schedule.name}" could not fire ${slot}, and will try again: ${error}`);
}
