import { describe, expect, it } from 'vitest';
import { readTime } from '../../../lib/store/steps/survey.js';
import { defineStep, defineWorkflow, type ScheduleOptions } from '../../../src/index.js';
import { bootApp, handler, type AppOptions } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { until } from '../../support/until.js';
import { daily, DAY, info, pass, reachSlot, runsOf, scan, slotsOf } from './support.js';

const Work = defineStep<unknown, void>('work');
const cron = daily();

/** A build whose workflow `sync` has these nodes. */
function build(nodes: string[], schedule?: ScheduleOptions): AppOptions {
  const sync = defineWorkflow('sync', { schedule }, (w) => {
    for (const node of nodes) w.step(node, Work, w.input);
  });
  return { providers: [handler(Work, () => {})], workflows: [sync] };
}

describe('across restarts', () => {
  it('an unchanged schedule keeps its cursor', async () => {
    const first = await bootApp(build(['a'], { cron }));
    const { nextFireAt } = await info(first, 'sync');
    await first.cyclone.drain();
    await pass(DAY, first);
    await scan(await bootApp({ db: first.db, ...build(['a', 'b'], { cron }) }));
    expect(await slotsOf(first)).toEqual([nextFireAt!.getTime()]);
  });

  it("a step's schedule keeps its name and its pause over a version bump", async () => {
    const version = (number: number) => [
      handler('report', () => {}, { version: number, schedule: { cron } }),
    ];
    const old = await bootApp({ providers: version(1) });
    await old.cyclone.schedules.pause('report');
    await old.close();
    const next = await bootApp({ db: old.db, providers: version(2) });
    expect(await next.cyclone.schedules.list()).toMatchObject([
      { name: 'report', target: 'report@v2', status: 'paused' },
    ]);
    await next.cyclone.schedules.resume('report');
    await reachSlot('report', next);
    expect(await runsOf(next)).toMatchObject([{ name: 'report@v2' }]);
  });

  it('a removed decorator orphans its schedule, which goes on from its cursor if it comes back', async () => {
    const old = await bootApp(build(['a'], { cron, missed: 'all' }));
    await old.cyclone.drain();
    const next = await bootApp({ db: old.db, ...build(['a']) });
    const slot = await reachSlot('sync', next);
    await pass(DAY, next);
    expect(await info(next, 'sync')).toMatchObject({
      status: 'orphaned',
      pinMatched: false,
      lastRunId: null,
    });
    await next.close();
    await old.engine.runtime.clock.read(old.engine.runtime.db);
    await old.cyclone.start();
    await scan(old);
    expect(await slotsOf(old)).toEqual([slot, slot + DAY]);
    expect((await info(old, 'sync')).status).toBe('active');
  });
});

describeOnServer('two builds at once', () => {
  it('the last to register owns the pin, and fires', async () => {
    const old = await bootApp(build(['a'], { cron }));
    const before = await info(old, 'sync');
    const next = await bootApp({ db: old.db, ...build(['a', 'b'], { cron }) });
    const { defVersion } = await info(old, 'sync');
    await reachSlot('sync', old, next);
    expect(defVersion).not.toBe(before.defVersion);
    expect(await runsOf(old)).toMatchObject([{ def_version: defVersion }]);
  });

  it('another build leaves a due slot alone, counts nothing and does not spin', async () => {
    const old = await bootApp(build(['a'], { cron }));
    const next = await bootApp({ db: old.db, ...build(['a', 'b'], { cron }) });
    await next.engine.scanners.find(({ name }) => name === 'schedule')!.stop();
    const row = () => old.db.query('SELECT xmin::text, xmax::text, * FROM cyclone_schedules');
    const before = await row();
    await reachSlot('sync', old);
    expect(await row()).toEqual(before);
    expect(await runsOf(old)).toEqual([]);
    const { scanner } = old.engine.scanners.find(({ name }) => name === 'schedule')!;
    expect(await readTime(old.engine.runtime.db, scanner.nextDue)).toBeNull();
  });

  it("a rollback restores the old build's pin, pattern and input without a restart", async () => {
    const old = await bootApp(build(['a'], { cron, input: 'old' }));
    const before = await info(old, 'sync');
    const next = await bootApp({ db: old.db, ...build(['a', 'b'], { cron: '0 0 29 2 *', input: 'new' }) });
    expect((await info(old, 'sync')).cron).toBe('0 0 29 2 *');
    await next.close();
    await until(async () => (await info(old, 'sync')).pinMatched);
    expect(await info(old, 'sync')).toEqual(before);
    await reachSlot('sync', old);
    expect(await runsOf(old)).toMatchObject([{ def_version: before.defVersion, input: 'old' }]);
  });

  it('a run-time schedule is re-pinned by a worker, never by a producer, and heals', async () => {
    const old = await bootApp(build(['a']));
    const before = await old.cyclone.schedules.upsert('nightly', 'sync', { cron });
    const next = await bootApp({ db: old.db, ...build(['a', 'b']) });
    const { defVersion } = await info(old, 'nightly');
    expect(defVersion).not.toBe(before.defVersion);
    const producer = await bootApp({ db: old.db, ...build(['c']), worker: false });
    expect(await producer.cyclone.schedules.upsert('nightly', 'sync', { cron })).toMatchObject({
      defVersion,
    });
    await next.close();
    await reachSlot('nightly', old);
    expect(await runsOf(old)).toMatchObject([{ def_version: before.defVersion }]);
  });
});
