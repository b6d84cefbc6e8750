import { describe, expect, it } from 'vitest';
import { defineWorkflow, type CycloneClient } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { until } from '../../support/until.js';
import { Check, Echo, Items, Orphan, Waits } from './fixtures.js';

const HOUR = 3_600_000;
const slowly = { retry: { delay: '1h' } } as const;
const check = handler(Check, (n) => (n < 0 ? Promise.reject(new RangeError(`${n} is negative`)) : n), slowly);

async function holdupOf(cyclone: CycloneClient, { id }: { id: string }) {
  return (await cyclone.runs.list({ ids: [id] }))[0]!.holdup;
}

describe("a listed run's holdup", () => {
  it('follows a job through its backoff, a pause, its next attempt and its end', async () => {
    let finish: (() => void) | undefined;
    const flaky = handler(
      'flaky',
      (_, { attempt }) =>
        attempt === 1
          ? Promise.reject(new RangeError('Too far'))
          : new Promise<void>((end) => (finish = end)),
      slowly,
    );
    const { cyclone } = await bootApp({ providers: [flaky] });
    const job = await cyclone.enqueue('flaky');
    const holdup = await until(() => holdupOf(cyclone, job));
    const error = { name: 'RangeError', message: 'Too far' };
    const retrying = { type: 'retrying', nodeId: null, item: null, attempt: 1, error };
    expect(holdup).toEqual({ ...retrying, until: expect.any(Date) });
    expect((await job.describe()).steps[0]!.waitingFor).toEqual({ type: 'time', until: holdup.until });

    await job.pause();
    expect(await holdupOf(cyclone, job)).toEqual({ ...retrying, until: null });
    await job.resume();
    await job.runNow();
    await until(() => finish !== undefined);
    const whileRunning = await holdupOf(cyclone, job);
    finish!();
    expect(whileRunning).toEqual({ ...retrying, until: null });
    await job.finished();
    expect(await holdupOf(cyclone, job)).toBeNull();
  });

  it('is a delay until a job or a workflow run is due, and nothing for other waits', async () => {
    const { cyclone, engine } = await bootApp({ workflows: [Waits] });
    const runAt = new Date(Date.now() + HOUR);
    await cyclone.enqueue(Orphan, 1, { runAt });
    await cyclone.submit(Waits, undefined, { runAt });
    await cyclone.enqueue(Orphan, 2);
    await cyclone.submit(Waits);
    const holdups = async () => (await cyclone.runs.list()).map(({ holdup }) => holdup);
    const delayed = { type: 'delayed', until: runAt };
    expect(await holdups()).toEqual([null, null, delayed, delayed]);

    await engine.advanceClock(2 * HOUR);
    expect(await holdups()).toEqual([null, null, null, null]);
  });

  it("names a workflow's first retrying item", async () => {
    const { cyclone } = await bootApp({ providers: [check], workflows: [Items] });
    const run = await cyclone.submit(Items, [1, -2, -3]);
    await until(async () => (await run.steps({ state: 'scheduled' })).length === 2);
    expect(await holdupOf(cyclone, run)).toMatchObject({
      type: 'retrying',
      nodeId: 'each',
      item: 1,
      error: { message: '-2 is negative' },
    });
  });

  it('shows a compensation that retries', async () => {
    const Saga = defineWorkflow('saga', (w) => {
      w.waitFor('hold', 'never', { after: [w.step('book', Echo, 1, { compensate: 'undo' })] });
    });
    const undo = handler('undo', () => Promise.reject(new Error('No refund')), slowly);
    const { cyclone } = await bootApp({ providers: [handler(Echo, () => 1), undo], workflows: [Saga] });
    const run = await cyclone.submit(Saga);
    await until(async () => (await run.describe()).steps[0]!.state === 'completed');
    await run.cancel();
    expect(await until(() => holdupOf(cyclone, run))).toMatchObject({
      nodeId: 'book',
      error: { message: 'No refund' },
    });
  });
});
