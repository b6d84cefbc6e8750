import { describe, expect, it } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { echo, flow, heldStep, notingStep, runAllDue } from './helpers.js';

const LATER = { delay: '1h' } as const;
const flaky = handler(
  'flaky',
  (_, { attempt }) => (attempt > 1 ? attempt : Promise.reject(new Error('Not yet'))),
  { retry: LATER },
);
const BACKING_OFF = `cyclone_steps WHERE state = 'scheduled' AND attempt = 1`;

describe('runNow', () => {
  it("ends the backoffs of a run's items and descendants, and of no other run", async () => {
    const Child = flow('child', (w) => w.forEach('each', w.input, 'flaky'));
    const Parent = flow('parent', (w) => w.child('child', Child, [1, 2]));
    const { cyclone, db } = await bootApp({ providers: [flaky] });
    const run = await cyclone.submit(Parent, null);
    await cyclone.enqueue('flaky');
    await until(async () => (await countOf(db, BACKING_OFF)) === 3);

    expect(await run.runNow()).toEqual({
      runId: run.id,
      changed: true,
      outcome: 'expedited',
      state: 'running',
    });
    expect(await run.result()).toEqual([2, 2]);
    expect(await run.runNow()).toMatchObject({ changed: false, outcome: 'already-finished' });
    expect(await countOf(db, BACKING_OFF)).toBe(1);
  });

  it('starts a delayed workflow, and leaves its sleep alone', async () => {
    const note = notingStep('note');
    const Nap = flow('nap', (w) => w.sleep('nap', '1h', { after: [w.step('first', 'note', 'ran')] }));
    const app = await bootApp({ providers: [note.provider] });
    const run = await app.cyclone.submit(Nap, null, LATER);
    expect(await run.runNow({ includeDelayed: false })).toMatchObject({ outcome: 'not-delayed' });
    expect(await run.runNow()).toMatchObject({ outcome: 'expedited' });
    await until(async () => (await run.describe()).steps.some(({ state }) => state === 'waiting'));
    expect(note.inputs).toEqual(['ran']);
    expect(await run.runNow()).toMatchObject({ changed: false, outcome: 'not-delayed', state: 'running' });
  });

  it('spares delayed work that a filter matches, unless told otherwise', async () => {
    const { cyclone, db } = await bootApp({ providers: [flaky, echo] });
    const failing = await cyclone.enqueue('flaky');
    const [named, matched] = await cyclone.enqueueMany('echo', [1, 2], LATER);
    await until(() => countOf(db, BACKING_OFF));

    expect((await cyclone.runs.runNow({ all: true })).outcomes).toEqual({ expedited: 1, 'not-delayed': 2 });
    expect(await failing.result()).toBe(2);
    await cyclone.runs.runNow({ ids: [named!.id] });
    expect(await named!.result()).toBe(1);
    expect(await cyclone.runs.runNow({ name: 'echo' }, { includeDelayed: true })).toMatchObject({
      changed: 1,
    });
    expect(await matched!.result()).toBe(2);
  });

  it('does not get round a paused run or queue', async () => {
    const app = await bootApp({ providers: [echo] });
    const paused = await app.cyclone.enqueue('echo', 1, LATER);
    await paused.pause();
    expect(await paused.runNow()).toMatchObject({ changed: false, outcome: 'already-paused' });
    await paused.resume();
    await app.cyclone.queues.pause('default');
    expect(await paused.runNow()).toMatchObject({ outcome: 'expedited' });
    await until(async () => (await paused.describe()).steps[0]!.waitingFor?.type === 'paused-queue');
    await app.cyclone.queues.resume('default');
    expect(await paused.result()).toBe(1);
  });

  it('does not get round a limit', async () => {
    const held = heldStep('held', { concurrency: { limit: 1 } });
    const { cyclone } = await bootApp({ providers: [held.provider] });
    await cyclone.enqueue('held', 1);
    await held.started();
    const second = await cyclone.enqueue('held', 2, LATER);
    await second.runNow();
    await until(async () => (await second.describe()).steps[0]!.waitingFor?.type === 'limit');
    expect(held.signals).toHaveLength(1);
    held.open();
    expect(await second.result()).toBe(2);
  });

  it('keeps the order of a sequence', async () => {
    const note = notingStep('note');
    const Noted = flow('noted', (w) => w.step('note', 'note', w.input));
    const app = await bootApp({ providers: [note.provider] });
    const options = { ...LATER, sequenceKey: 'account' };
    const first = await app.cyclone.enqueue('note', 1, options);
    const second = await app.cyclone.submit(Noted, 2, options);
    const third = await app.cyclone.enqueue('note', 3, options);
    expect(await app.cyclone.runs.runNow({ ids: [third.id, second.id] })).toMatchObject({ changed: 2 });
    await runAllDue(app);
    expect(note.inputs).toEqual([]);
    await first.runNow();
    await third.finished();
    expect(note.inputs).toEqual([1, 2, 3]);
  });
});
