import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineStep, defineWorkflow } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { daily, DAY, info, pass, reachSlot, runsOf, slotsOf } from './support.js';

const Digest = defineStep('digest', { input: z.object({ user: z.string() }) });
const cron = daily();
const input = { user: 'ada' };
const boot = () => bootApp({ providers: [handler(Digest, (value) => value)] });

describe('cyclone.schedules', () => {
  it('makes, changes and deletes a schedule', async () => {
    const app = await boot();
    const { schedules } = app.cyclone;
    const name = `a'b"; $1 \\ {é}`;
    const made = await schedules.upsert(name, Digest, { cron, input });
    expect(made).toMatchObject({
      name,
      target: 'digest',
      source: 'runtime',
      status: 'active',
      pinMatched: true,
    });
    const moved = await schedules.upsert(name, 'digest', { cron: '0 0 1 1 *', input });
    expect(moved.nextFireAt!.toISOString()).toContain('-01-01T00:00');
    await schedules.upsert(name, Digest, { cron, input: { user: 'bo' } });
    await reachSlot(name, app);
    expect([await schedules.delete(name), await schedules.delete(name)]).toEqual([true, false]);
    await pass(DAY, app);
    expect(await runsOf(app)).toMatchObject([{ input: { user: 'bo' } }]);
  });

  it('fires nothing during a pause, and does not make up for it', async () => {
    const app = await boot();
    const { schedules } = app.cyclone;
    const { nextFireAt } = await schedules.upsert('s', Digest, { cron, input, missed: 'all' });
    expect([await schedules.pause('s'), await schedules.pause('s')]).toEqual([true, false]);
    expect(await schedules.upsert('s', Digest, { cron, input, missed: 'all' })).toMatchObject({
      status: 'paused',
      nextFireAt: null,
    });
    await pass(2 * DAY, app);
    expect([await schedules.resume('s'), await schedules.resume('s')]).toEqual([true, false]);
    await reachSlot('s', app);
    expect(await slotsOf(app)).toEqual([nextFireAt!.getTime() + 2 * DAY]);
  });

  it('triggers a run from a process that has no code, and leaves the cursor', async () => {
    const schema = z.object({ user: z.string().default('all') });
    const flow = defineWorkflow('flow', { input: schema, schedule: { cron, input: {} } }, (w) =>
      w.step('digest', Digest, w.input),
    );
    const app = await bootApp({ providers: [handler(Digest, (value) => value)], workflows: [flow] });
    const before = await info(app, 'flow');
    const script = await bootApp({ db: app.db });
    const run = await script.cyclone.schedules.trigger('flow');
    expect(await run.result()).toEqual({ user: 'all' });
    expect(await info(app, 'flow')).toEqual({ ...before, lastRunId: run.id });
  });

  it('triggers a run from a build whose graph differs only in a literal, and which no worker has', async () => {
    const flowFor = (user: string) =>
      defineWorkflow('flow', { schedule: { cron } }, (w) => w.step('digest', Digest, { user }));
    const app = await bootApp({
      providers: [handler(Digest, (value) => value)],
      workflows: [flowFor('ada')],
    });
    const producer = await bootApp({ db: app.db, workflows: [flowFor('bo')] });
    const run = await producer.cyclone.schedules.trigger('flow');
    expect(await run.result({ timeout: '10s' })).toEqual({ user: 'ada' });
  });

  it("will not replace or delete a decorator's schedule until it is orphaned", async () => {
    const { cyclone } = await bootApp({ providers: [handler('report', () => {}, { schedule: { cron } })] });
    await expect(cyclone.schedules.upsert('report', 'report', { cron })).rejects.toThrow(/from a decorator/);
    await expect(cyclone.schedules.delete('report')).rejects.toThrow(/Pause it/);
    await cyclone.drain();
    expect(await cyclone.schedules.delete('report')).toBe(true);
  });

  it('keeps a kind from being retired, and refuses a retired one', async () => {
    const { cyclone } = await boot();
    await cyclone.schedules.upsert('s', Digest, { cron, input });
    await expect(cyclone.kinds.retire('digest')).rejects.toThrow(/schedules make work of it/);
    await cyclone.schedules.delete('s');
    await cyclone.kinds.retire('digest');
    await expect(cyclone.schedules.upsert('s', Digest, { cron, input })).rejects.toMatchObject({
      code: 'KIND_RETIRED',
    });
  });

  it('refuses bad calls and writes nothing', async () => {
    const { schedules } = (await boot()).cyclone;
    const unregistered = defineWorkflow('loose', (w) => w.step('digest', Digest, input));
    const refusals = {
      DEFINITION: () => schedules.upsert('s', Digest, { cron: '0 0 31 2 *', input }),
      VALIDATION: () => schedules.upsert('s', 'digest', { cron, input: { user: 1 } }),
      INVALID_ARGUMENT: () => schedules.upsert('', Digest, { cron, input }),
      UNKNOWN_KIND: () => schedules.upsert('s', 'digets', { cron }),
      UNKNOWN_WORKFLOW: () => schedules.upsert('s', unregistered, { cron }),
      SCHEDULE_NOT_FOUND: () => schedules.trigger('s'),
    };
    for (const [code, call] of Object.entries(refusals)) await expect(call()).rejects.toMatchObject({ code });
    expect(await schedules.list()).toEqual([]);
  });
});
