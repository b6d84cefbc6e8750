import { readTime } from '../../../lib/store/steps/survey.js';
import type { TestApp } from '../../support/app.js';
import { until } from '../../support/until.js';

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

/** A daily pattern whose next slot is about half a day away, so that only a moved clock reaches it. */
export function daily(minute = 0) {
  return `${minute} ${(new Date().getUTCHours() + 12) % 24} * * *`;
}

export async function info({ cyclone }: TestApp, name: string) {
  return (await cyclone.schedules.list()).find((schedule) => schedule.name === name)!;
}

/** Moves the clock, which the first app owns, and has every app do all that is then due. */
export async function pass(milliseconds: number, owner: TestApp, ...others: TestApp[]) {
  await owner.engine.advanceClock(milliseconds);
  for (const { engine } of [owner, ...others]) await engine.runtime.clock.read(engine.runtime.db);
  await Promise.all([owner, ...others].map(scan));
}

/** Runs the schedule scanner, if the app has one, until nothing is due for it. */
export async function scan({ engine }: TestApp) {
  const running = engine.scanners.find(({ name }) => name === 'schedule');
  if (!running) return;
  await until(async () => {
    await running.loop.runNow();
    const due = await readTime(engine.runtime.db, running.scanner.nextDue);
    return due === null || due > engine.runtime.clock.now();
  });
}

/** Moves the clock to a second after the schedule's next slot, and gives that slot. */
export async function reachSlot(name: string, owner: TestApp, ...others: TestApp[]) {
  const slot = (await info(owner, name)).nextFireAt!.getTime();
  await pass(Math.max(slot + 1000 - owner.engine.runtime.clock.now(), 0), owner, ...others);
  return slot;
}

/** Every run, with the slot that it was made for, in order of slot. */
export function runsOf({ db }: Pick<TestApp, 'db'>) {
  return db.query<{
    id: string;
    name: string;
    state: string;
    def_version: string;
    input: unknown;
    slot: number;
  }>(`
    SELECT r.id, r.name, r.state, r.def_version, r.input, (c.context ->> 'scheduledFor')::float8 AS slot
    FROM cyclone_runs r JOIN (
      SELECT id, context FROM cyclone_workflow_runs
      UNION ALL SELECT run_id, context FROM cyclone_live_steps WHERE node_id IS NULL
      UNION ALL SELECT run_id, context FROM cyclone_finished_steps WHERE node_id IS NULL
    ) c USING (id) ORDER BY slot, id`);
}

export async function slotsOf(app: Pick<TestApp, 'db'>) {
  return (await runsOf(app)).map(({ slot }) => slot);
}

export function series(first: number, count: number, gap: number) {
  return Array.from({ length: count }, (_, index) => first + index * gap);
}
