import { randomUUID } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { defineWorkflow, RunNotFoundError, type RunHandle } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { range } from '../../support/runs.js';
import { gate, until } from '../../support/until.js';
import { Check, Echo, handlers, Items, Leaf, Orphan, Tree, Waits, workflows } from './fixtures.js';

const boot = (...more: any[]) => bootApp({ providers: handlers(), workflows: [...workflows, ...more] });
const nodesOf = async (run: RunHandle) =>
  Object.fromEntries((await run.describe()).steps.map((step) => [step.nodeId, step]));
const whyWaiting = async (run: RunHandle) => (await run.describe()).steps[0]!.waitingFor;

describe('describe', () => {
  it('shows a job, with payloads only on request and only when small', async () => {
    const { cyclone } = await boot();
    const input = { at: new Date(5), big: 7n };
    const job = await cyclone.enqueue(Echo, input, { metadata: { requestId: 'r1' } });
    const large = await cyclone.enqueue(Echo, 'x'.repeat(100_000));
    await Promise.all([job.result(), large.result()]);

    const plain = await job.describe();
    expect(plain).toMatchObject({
      id: job.id,
      type: 'job',
      name: 'echo',
      state: 'completed',
      defVersion: null,
      metadata: { requestId: 'r1' },
      finishedAt: expect.any(Date),
      steps: [{ nodeId: null, stepId: job.id, kind: 'echo', attempt: 1, errors: [], waitingFor: null }],
    });
    expect(plain).not.toHaveProperty('input');
    expect(plain.steps[0]).not.toHaveProperty('output');
    expect(await job.describe({ payloads: true })).toMatchObject({ input, output: input });
    expect(await large.describe({ payloads: true })).toMatchObject({ omitted: ['input', 'output'] });
    await expect(cyclone.run(randomUUID()).describe()).rejects.toThrow(RunNotFoundError);
  });

  it('says why a job waits', async () => {
    const held = gate();
    const { cyclone, db } = await bootApp({
      providers: [handler(Echo, (_, ctx) => (ctx.progress({ done: 1 }), held.opened))],
      worker: { concurrency: 1 },
    });
    onTestFinished(held.open);
    const running = await cyclone.enqueue(Echo, 1);
    await until(async () => (await running.describe()).steps[0]!.progress);
    expect((await running.describe()).steps).toMatchObject([
      { state: 'running', attempt: 1, progress: { done: 1 }, waitingFor: null },
    ]);

    const queued = await cyclone.enqueue(Echo, 2);
    expect(await whyWaiting(queued)).toEqual({ type: 'slot', queue: 'default' });
    await queued.pause();
    expect(await whyWaiting(queued)).toEqual({ type: 'paused-run' });

    const runAt = new Date(Date.now() + 3_600_000);
    expect(await whyWaiting(await cyclone.enqueue(Echo, 3, { runAt }))).toEqual({
      type: 'time',
      until: runAt,
    });
    expect(await whyWaiting(await cyclone.enqueue(Orphan, 4))).toMatchObject({
      type: 'no-worker',
      kind: 'orphan',
    });
    await db.query(`INSERT INTO cyclone_paused_queues (queue) VALUES ('mail')`);
    const mail = await cyclone.enqueue(Echo, 5, { queue: 'mail' });
    expect(await whyWaiting(mail)).toEqual({ type: 'paused-queue', queue: 'mail' });
  });

  it('tells a wait at a limit from a wait in a sequence', async () => {
    const held = gate();
    const { cyclone } = await bootApp({
      providers: [handler(Echo, () => held.opened, { concurrency: { limit: 1 } })],
      workflows,
    });
    onTestFinished(held.open);
    const head = await cyclone.enqueue(Echo, 1, { sequenceKey: 'a' });
    await until(async () => (await head.describe()).steps[0]!.state === 'running');
    for (const next of [
      await cyclone.enqueue(Echo, 2, { sequenceKey: 'a' }),
      await cyclone.submit(Waits, undefined, { sequenceKey: 'a' }),
    ]) {
      expect(await whyWaiting(next)).toEqual({ type: 'sequence' });
    }
    const limited = await cyclone.enqueue(Echo, 3);
    await until(async () => (await whyWaiting(limited))?.type === 'limit');
  });

  it('says why each node of a workflow waits', async () => {
    const Busy = defineWorkflow('busy', (w) => {
      const no = w.step('no', Echo, false);
      w.step('skipped', Echo, 1, { when: no });
      const signal = w.waitFor('approval', 'approved', { timeout: '1h' });
      w.step('last', Echo, signal, { after: [no, w.sleep('nap', '1h')] });
      w.child('child', Waits, undefined);
      w.forEach('each', [1, 2, 3], Orphan, { concurrency: 2 });
    });
    const { cyclone } = await boot(Busy);
    const run = await cyclone.submit(Busy);
    await until(async () => (await nodesOf(run))['skipped'].skipped);
    const [child] = await cyclone.runs.list({ parentId: run.id });

    expect(child!.parent).toEqual({ runId: run.id, nodeId: 'child', item: null });
    expect(await nodesOf(run)).toMatchObject({
      skipped: { state: 'cancelled', reason: expect.stringContaining('condition'), dependsOn: ['no'] },
      approval: { type: 'wait', waitingFor: { type: 'signal', name: 'approved', until: expect.any(Date) } },
      nap: { state: 'waiting', waitingFor: { type: 'time', until: expect.any(Date) } },
      last: {
        state: 'pending',
        kind: 'echo',
        waitingFor: { type: 'dependency', nodeIds: ['approval', 'nap'] },
      },
      child: {
        state: 'waiting_child',
        childWorkflow: 'waits',
        waitingFor: { type: 'child', runId: child!.id },
      },
      each: {
        items: { total: 3, open: 2, completed: 0, failed: 0, running: 0 },
        waitingFor: { type: 'items', remaining: 3, blockedBy: { type: 'no-worker' } },
      },
    });
    await run.pause();
    expect((await nodesOf(run))['approval'].waitingFor).toEqual({ type: 'paused-run' });
    expect(await whyWaiting(await cyclone.submit(Leaf, 1, { delay: '1h' }))).toMatchObject({ type: 'time' });
  });

  it('shows the error and the compensation of a failed run', async () => {
    const Saga = defineWorkflow('saga', (w) => {
      const one = w.step('one', Echo, 1, { compensate: Echo });
      const many = w.forEach('many', [1, 2], Echo, { compensate: Echo, after: [one] });
      w.step('boom', Check, -1, { after: [many], compensate: Echo });
    });
    const { cyclone } = await boot(Saga);
    const run = await cyclone.submit(Saga);
    await run.finished();

    expect(await run.describe()).toMatchObject({
      state: 'failed',
      error: { nodeId: 'boom', message: '-1 is negative' },
      compensation: 'completed',
      steps: [
        { compensation: { role: 'compensation', state: 'completed', attempt: 1 } },
        { items: { completed: 2 }, compensation: { state: 'completed' } },
        { state: 'discarded', compensation: null, errors: [{ attempt: 1, at: expect.any(Date) }] },
      ],
    });
    expect(await run.steps({ node: 'many' })).toMatchObject([
      { role: 'node', item: 0 },
      { role: 'node', item: 1 },
      { role: 'compensation', item: 0, input: { input: 1, output: 1 } },
      { role: 'compensation', item: 1 },
    ]);
  });
});

describe('steps', () => {
  it('pages the items of a fan-out, which describe only counts', async () => {
    const { cyclone } = await boot();
    const run = await cyclone.submit(Items, range(25));
    await run.result();
    expect((await run.describe()).steps).toMatchObject([{ items: { total: 25, completed: 25 } }]);

    const seen = await run.steps({ limit: 10 });
    for (let page = seen; page.length > 0; seen.push(...page)) {
      page = await run.steps({ limit: 10, after: seen.at(-1)!.stepId });
    }
    expect(seen.map(({ item, input, output }) => [item, input, output])).toEqual(
      range(25).map((n) => [n, n, n * 2]),
    );
    await expect(run.steps({ node: 'eech' })).rejects.toThrow(/no node/);
    await expect(run.steps({ after: 'x' })).rejects.toThrow(/stepId/);
  });

  it('gives the children of a fan-out, unfinished or not, by state', async () => {
    const Many = defineWorkflow('many', (w) => w.forEach('each', ['a', 'b'], Waits));
    const { cyclone } = await boot(Many);
    const tree = await cyclone.submit(Tree, [1, -2, 3]);
    await tree.finished();
    const [failed, ...others] = await tree.steps({ state: 'discarded' });
    expect(others).toEqual([]);
    expect(failed).toMatchObject({ item: 1, input: -2, errors: [{ message: '-2 is negative' }] });
    expect(await cyclone.run(failed!.childRunId!).describe()).toMatchObject({ parent: { item: 1 } });

    expect(await (await cyclone.submit(Many)).steps()).toMatchObject([
      { item: 0, state: 'waiting_child', input: 'a', childRunId: expect.any(String) },
      { item: 1, state: 'waiting_child', input: 'b' },
    ]);
  });
});
