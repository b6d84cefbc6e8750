import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { DefinitionError, defineStep, defineWorkflow, type ScheduleOptions } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { gate, until } from '../../support/until.js';
import { daily, DAY, HOUR, info, pass, reachSlot, runsOf, scan, series, slotsOf } from './support.js';

const report = (schedule: Partial<ScheduleOptions> = {}, run: () => unknown = () => {}) =>
  handler('report', run, { schedule: { cron: daily(), ...schedule } });

describe('a schedule', () => {
  it('fires by itself, and gives the handler its input and its slot', async () => {
    const seen: [unknown, Date | undefined][] = [];
    const schedule = { cron: '* * * * * *', input: { since: new Date(5), count: 7n } };
    await bootApp({
      providers: [handler('tick', (input, ctx) => void seen.push([input, ctx.scheduledFor]), { schedule })],
    });
    const [input, slot] = await until(() => seen[0]);
    expect(input).toEqual(schedule.input);
    expect(slot!.getTime() % 1000).toBe(0);
  });

  it('starts a workflow with the input that its schema makes', async () => {
    const Echo = defineStep<unknown, unknown>('echo');
    const input = z.object({ size: z.number().default(3) });
    const flow = defineWorkflow('flow', { input, schedule: { cron: daily(), input: {} } }, (w) =>
      w.step('echo', Echo, w.input),
    );
    const app = await bootApp({ providers: [handler(Echo, (value) => value)], workflows: [flow] });
    const slot = await reachSlot('flow', app);
    const listed = await info(app, 'flow');
    expect(listed).toMatchObject({
      target: 'flow',
      targetType: 'workflow',
      source: 'decorator',
      status: 'active',
      pinMatched: true,
      lastFireAt: new Date(slot),
      nextFireAt: new Date(slot + DAY),
    });
    expect(await app.cyclone.run(listed.lastRunId!).result()).toEqual({ size: 3 });
    expect(await runsOf(app)).toMatchObject([{ def_version: listed.defVersion, slot }]);
  });

  it('carries a large input whole', async () => {
    const input = 'x'.repeat(100_000);
    const app = await bootApp({ providers: [report({ input })] });
    await reachSlot('report', app);
    expect(await runsOf(app)).toMatchObject([{ input }]);
  });

  it('follows its time zone', async () => {
    const app = await bootApp({ providers: [report({ cron: '0 9 * * *', timezone: 'Asia/Kathmandu' })] });
    expect((await info(app, 'report')).nextFireAt!.toISOString()).toContain('T03:15:00');
  });

  it('takes the `steps` override, and an empty list turns it off', async () => {
    const cron = daily(30);
    const changed = await bootApp({ providers: [report()], steps: { report: { schedule: { cron } } } });
    expect(await changed.cyclone.schedules.list()).toMatchObject([{ name: 'report', cron }]);
    const off = await bootApp({ providers: [report()], steps: { report: { schedule: [] } } });
    expect(await off.cyclone.schedules.list()).toEqual([]);
  });

  it('is not registered by a producer, nor by a worker that has not started', async () => {
    const producer = await bootApp({ providers: [report()], worker: false });
    const idle = await bootApp({ db: producer.db, providers: [report()], worker: { autoStart: false } });
    expect(await producer.cyclone.schedules.list()).toEqual([]);
    await idle.cyclone.start();
    expect(await producer.cyclone.schedules.list()).toHaveLength(1);
  });

  it('fails the boot for a bad pattern, zone or input, or a name used twice', async () => {
    expect(() => report({ cron: '61 * * * *' })).toThrow(DefinitionError);
    expect(() => report({ timezone: 'Mars/Olympus' })).toThrow(/not a time zone/);
    const strict = handler('strict', () => {}, {
      input: z.object({ id: z.string() }),
      schedule: { cron: daily(), input: {} },
    });
    await expect(bootApp({ providers: [strict] })).rejects.toThrow(/Schedule "strict".*id:/);
    const second = handler('report', () => {}, { version: 2, schedule: { cron: daily() } });
    await expect(bootApp({ providers: [report(), second] })).rejects.toThrow(/"report" is declared twice/);
  });
});

// The embedded database shares the process's clock.
describeOnServer('a schedule on a server', () => {
  it("goes by the database's clock, whatever the process's says", async () => {
    const now = Date.now();
    const provider = report();
    vi.useFakeTimers({ toFake: ['Date'], now: now + 3 * DAY });
    onTestFinished(() => void vi.useRealTimers());
    const app = await bootApp({ providers: [provider] });
    await scan(app);
    expect(await slotsOf(app)).toEqual([]);
    expect(await reachSlot('report', app)).toBeLessThan(now + DAY);
    expect(await slotsOf(app)).toHaveLength(1);
  });
});

describe('slots that passed with no worker', () => {
  async function afterOutage(schedule: Partial<ScheduleOptions>, length: number) {
    const app = await bootApp({ providers: [report(schedule)] });
    await app.cyclone.drain();
    const first = (await info(app, 'report')).nextFireAt!.getTime();
    await pass(first + length - app.engine.runtime.clock.now(), app);
    await app.cyclone.start();
    await scan(app);
    return { first, slots: await slotsOf(app), ...(await info(app, 'report')) };
  }

  it('fire once, for the latest, by default', async () => {
    const { first, slots, skipped } = await afterOutage({}, 3 * DAY + HOUR);
    expect(slots).toEqual([first + 3 * DAY]);
    expect(skipped).toEqual([{ from: new Date(first), to: new Date(first + 2 * DAY), reason: 'missed' }]);
  });

  it("all fire under 'all', over as many passes as it takes", async () => {
    const { first, slots, skipped } = await afterOutage({ missed: 'all' }, 1199 * DAY + HOUR);
    expect(slots).toEqual(series(first, 1200, DAY));
    expect(skipped).toEqual([]);
  });

  it("are dropped under 'skip', however short the outage", async () => {
    const { first, slots, skipped, nextFireAt } = await afterOutage({ missed: 'skip' }, 3000);
    expect(slots).toEqual([]);
    expect(skipped).toEqual([{ from: new Date(first), to: new Date(first), reason: 'missed' }]);
    expect(nextFireAt).toEqual(new Date(first + DAY));
  });
});

describe('overlap', () => {
  it('is allowed by default', async () => {
    const held = gate();
    const app = await bootApp({ providers: [report({}, () => held.opened)] });
    const first = await reachSlot('report', app);
    await reachSlot('report', app);
    held.open();
    expect(await slotsOf(app)).toEqual([first, first + DAY]);
  });

  it("'skip' drops slots until the last run has ended, and records them", async () => {
    const held = gate();
    const app = await bootApp({ providers: [report({ overlap: 'skip' }, () => held.opened)] });
    const first = await reachSlot('report', app);
    await reachSlot('report', app);
    await reachSlot('report', app);
    const holder = await app.cyclone.schedules.trigger('report');
    held.open();
    await holder.finished();
    await reachSlot('report', app);
    expect(holder.duplicate).toBe(true);
    expect(await slotsOf(app)).toEqual([first, first + 3 * DAY]);
    expect((await info(app, 'report')).skipped).toEqual([
      { from: new Date(first + DAY), to: new Date(first + 2 * DAY), reason: 'overlap' },
    ]);
  });

  it.each(['step', 'workflow'])("'queue' runs a %s's slots one at a time, in order", async (type) => {
    const held = gate();
    const seen: string[] = [];
    const Work = defineStep<unknown, void>('work');
    const flow = defineWorkflow('flow', (w) => w.step('work', Work, w.input));
    const work = handler(Work, async (_, { scheduledFor }) => {
      seen.push(`start ${scheduledFor!.getTime()}`);
      await held.opened;
      seen.push(`end ${scheduledFor!.getTime()}`);
    });
    const app = await bootApp({ providers: [work], workflows: [flow] });
    await app.cyclone.schedules.upsert('s', type === 'step' ? Work : flow, {
      cron: daily(),
      overlap: 'queue',
      missed: 'all',
    });
    const first = await reachSlot('s', app);
    await pass(3 * DAY, app);
    await until(() => seen.length > 0);
    held.open();
    await until(() => seen.length === 8, { timeout: 5000 });
    expect(seen).toEqual(series(first, 4, DAY).flatMap((slot) => [`start ${slot}`, `end ${slot}`]));
  });
});

describe('a fire that fails', () => {
  const retire = `INSERT INTO cyclone_retired_kinds (kind) VALUES ('report')`;

  it('is counted, and its slot is skipped with a record and an error after ten', async () => {
    const app = await bootApp({ providers: [report({ missed: 'skip' })] });
    await app.db.query(retire);
    const slot = await reachSlot('report', app);
    expect(await info(app, 'report')).toMatchObject({ nextFireAt: new Date(slot), skipped: [] });
    expect((await info(app, 'report')).consecutiveFailures).toBeGreaterThan(0);
    for (let failures = 1; failures < 10; failures++) await pass(10_000, app);
    expect(await info(app, 'report')).toMatchObject({
      consecutiveFailures: 0,
      nextFireAt: new Date(slot + DAY),
      skipped: [{ from: new Date(slot), reason: 'failed', error: expect.stringContaining('Retired') }],
    });
    expect(
      app.logs.filter((line) => /^error: Schedule "report" skipped .* 10 failures/.test(line)),
    ).toHaveLength(1);
    expect(await slotsOf(app)).toEqual([]);
  });

  it('holds up no other schedule, and fires its slot once the cause is gone', async () => {
    const cron = daily();
    const app = await bootApp({
      providers: [report({ cron }), handler('other', () => {}, { schedule: { cron } })],
    });
    await app.db.query(`ALTER TABLE cyclone_live_steps ADD CONSTRAINT refuse CHECK (kind <> 'report')`);
    const slot = await reachSlot('report', app);
    expect(await runsOf(app)).toMatchObject([{ name: 'other' }]);
    expect((await info(app, 'report')).lastError).toContain('refuse');
    await app.db.query('ALTER TABLE cyclone_live_steps DROP CONSTRAINT refuse');
    await pass(1000, app);
    expect(await slotsOf(app)).toEqual([slot, slot]);
    expect(await info(app, 'report')).toMatchObject({ consecutiveFailures: 0, lastError: null });
  });

  it('for a zone that this process does not know keeps its slot, and holds up no other', async () => {
    const cron = daily();
    const app = await bootApp({
      providers: [report({ cron }), handler('other', () => {}, { schedule: { cron } })],
    });
    await app.db.query(
      `UPDATE cyclone_schedules SET timezone = 'Mars/Olympus', consecutive_failures = 9 WHERE name = 'report'`,
    );
    const slot = await reachSlot('report', app);
    expect(await runsOf(app)).toMatchObject([{ name: 'other' }]);
    expect(await info(app, 'report')).toMatchObject({
      nextFireAt: new Date(slot),
      lastError: expect.stringContaining('Mars'),
    });
  });

  it('makes no run if its cursor cannot move', async () => {
    const app = await bootApp({ providers: [report()] });
    await app.db.query('ALTER TABLE cyclone_schedules ADD CONSTRAINT stuck CHECK (last_fire_at IS NULL)');
    await app.engine.advanceClock(DAY);
    await until(() => app.logs.some((line) => /schedule scanner failed.*stuck/.test(line)));
    expect(await slotsOf(app)).toEqual([]);
  });
});

describeOnServer('replicas', () => {
  it('make one run for each slot of each of many schedules', async () => {
    const cron = daily();
    const providers = [handler('digest', () => {})];
    const first = await bootApp({ providers });
    const others = [await bootApp({ db: first.db, providers }), await bootApp({ db: first.db, providers })];
    await Promise.all(
      series(0, 300, 1).map((id) =>
        first.cyclone.schedules.upsert(`user-${id}`, 'digest', { cron, input: id }),
      ),
    );
    for (let day = 0; day < 3; day++) await reachSlot('user-0', first, ...others);
    const runs = await runsOf(first);
    expect(runs).toHaveLength(900);
    expect(new Set(runs.map(({ input, slot }) => `${String(input)} ${slot}`)).size).toBe(900);
  });
});
