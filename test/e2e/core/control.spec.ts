import { describe, expect, it } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { broken, echo, flow, heldStep, nodeStates, notingStep, ONCE, runAllDue, stepsOf } from './helpers.js';

describe('pause', () => {
  it('lets running steps finish, starts nothing new even in children, and keeps signals', async () => {
    const held = heldStep();
    const note = notingStep('note');
    const Child = flow('child', (w) => w.step('next', 'note', w.step('first', 'held', 'child')));
    const Parent = flow('parent', (w) =>
      w.step('end', 'echo', [w.child('child', Child, null), w.step('told', 'note', w.waitFor('wait', 'go'))]),
    );
    const app = await bootApp({ providers: [held.provider, note.provider, echo] });
    const run = await app.cyclone.submit(Parent, null);
    await held.started();
    expect(await run.pause()).toMatchObject({ changed: true, outcome: 'paused', state: 'paused' });
    expect(await run.pause()).toMatchObject({ changed: false, outcome: 'already-paused' });
    await run.signal('go', 'signal');
    held.open();
    await runAllDue(app);
    expect(note.inputs).toEqual([]);
    expect(await countOf(app.db, `cyclone_runs WHERE state = 'paused' AND paused_at IS NOT NULL`)).toBe(2);
    expect(await countOf(app.db, `cyclone_steps WHERE node_id = 'next' AND state = 'paused'`)).toBe(1);

    expect(await run.resume()).toMatchObject({ outcome: 'resumed', state: 'running' });
    expect(await run.result()).toEqual(['child', 'signal']);
    expect(await run.resume()).toMatchObject({ outcome: 'already-finished' });
  });

  it('holds the compensation of a child that is already stopping', async () => {
    const held = heldStep();
    const undo = notingStep('undo');
    const Child = flow('child', (w) => w.step('a', 'held', 1, { compensate: 'undo' }));
    const app = await bootApp({ providers: [held.provider, undo.provider] });
    const run = await app.cyclone.submit(
      flow('parent', (w) => w.child('child', Child, null)),
      null,
    );
    await held.started();
    const [{ id }] = await app.db.query(`SELECT id FROM cyclone_runs WHERE parent_run_id IS NOT NULL`);
    const child = app.cyclone.run(id);
    await child.cancel();
    await run.pause();
    held.open();
    await runAllDue(app);
    expect(undo.inputs).toEqual([]);
    expect(await child.describe()).toMatchObject({ state: 'paused' });

    await run.resume();
    expect(await child.finished()).toBe('cancelled');
    expect(undo.inputs).toEqual([{ input: 1, output: 1 }]);
  });

  it('holds a job, also one whose attempt fails after the pause', async () => {
    const flaky = handler(
      'flaky',
      async (_, { attempt }) => {
        if (attempt > 1) return 'second';
        await until(() =>
          app.db.query(`SELECT FROM cyclone_runs WHERE state = 'paused'`).then((rows) => rows[0]),
        );
        throw new Error('First');
      },
      { retry: { delay: 0 } },
    );
    const app = await bootApp({ providers: [flaky] });
    const job = await app.cyclone.enqueue('flaky');
    await until(() => countOf(app.db, `cyclone_steps WHERE state = 'running'`));
    await job.pause();
    await runAllDue(app);
    expect(await stepsOf(app.db, job.id)).toMatchObject([{ state: 'paused', attempt: 1 }]);
    await job.resume();
    expect(await job.result()).toBe('second');
  });
});

describe('cancel', () => {
  it("reaches every descendant, and aborts their handlers on another app's worker", async () => {
    const held = heldStep();
    const Leaf = flow('leaf', (w) => w.step('after', 'held', w.step('work', 'held')));
    const Root = flow('root', (w) =>
      w.child(
        'mid',
        flow('mid', (m) => m.forEach('each', [1, 2], Leaf)),
        null,
      ),
    );
    const { db } = await bootApp({ providers: [held.provider] });
    const { cyclone } = await bootApp({ db });
    const runs = [await cyclone.submit(Root, null), await cyclone.enqueue('held')];
    await held.started(3);
    for (const run of runs) {
      expect(await run.cancel({ reason: 'Enough' })).toMatchObject({ outcome: 'cancelled' });
      await expect(run.result()).rejects.toMatchObject({
        code: 'RUN_CANCELLED',
        message: expect.stringContaining('Enough'),
      });
      expect(await run.cancel()).toMatchObject({ changed: false, outcome: 'already-finished' });
    }
    await until(() => held.signals.every((signal) => signal.reason?.reason === 'cancelled'));
    expect(await db.query('SELECT DISTINCT state FROM cyclone_runs')).toEqual([{ state: 'cancelled' }]);
    expect(await db.query('SELECT DISTINCT state FROM cyclone_steps')).toEqual([{ state: 'cancelled' }]);
  });

  it('ends a run whose child was paused in the middle of its compensation', async () => {
    const undo = heldStep('undo');
    const Child = flow('child', (w) => {
      const a = w.step('a', 'echo', 1, { compensate: 'undo' });
      return w.step('bad', 'broken', w.step('b', 'echo', a, { compensate: 'undo' }));
    });
    const app = await bootApp({ providers: [echo, broken, undo.provider] });
    const run = await app.cyclone.submit(
      flow('parent', (w) => w.child('child', Child, null)),
      null,
    );
    await undo.started();
    await run.pause();
    await run.cancel();
    undo.open();
    expect(await run.finished()).toBe('cancelled');
    expect(undo.signals).toHaveLength(2);
  });
});

describe('compensation', () => {
  const Saga = flow('saga', (w) => {
    const a = w.step('a', 'echo', 'a', { compensate: 'undo' });
    const each = w.forEach('each', [1, 2], 'echo', { after: [a], compensate: 'undo', concurrency: 1 });
    const child = w.child(
      'child',
      flow('child', (c) => c.step('s', 'echo', 'out')),
      'in',
      {
        after: [each],
        compensate: 'undo',
      },
    );
    return w.step('bad', 'broken', w.waitFor('wait', 'go', { after: [child] }));
  });

  async function atTheWait(undo: ReturnType<typeof handler>) {
    const app = await bootApp({ providers: [echo, broken, undo] });
    const run = await app.cyclone.submit(Saga, null);
    await until(async () => (await nodeStates(app.db, run.id)).wait === 'waiting');
    return { ...app, run };
  }

  it.each(['failed', 'cancelled'])('undoes a %s run in reverse order, and bars a retry', async (state) => {
    const undo = notingStep('undo');
    const { run } = await atTheWait(undo.provider);
    await (state === 'failed' ? run.signal('go') : run.cancel());
    expect(await run.finished()).toBe(state);
    const pairs = [
      ['in', 'out'],
      [1, 1],
      [2, 2],
      ['a', 'a'],
    ];
    expect(undo.inputs).toEqual(pairs.map(([input, output]) => ({ input, output })));
    const refusal = await run.retry().then(
      ({ outcome }) => outcome,
      ({ code }) => code,
    );
    expect(refusal).toBe(state === 'failed' ? 'RETRY_REFUSED' : 'not-failed');
  });

  it('is left out when the cancel says so', async () => {
    const undo = notingStep('undo');
    const { run } = await atTheWait(undo.provider);
    expect(await run.cancel({ compensate: false })).toMatchObject({ state: 'cancelled' });
    expect(undo.inputs).toEqual([]);
  });

  it.each(['running', 'paused'])('shows as cancelled where it was given up while %s', async (state) => {
    const undo = heldStep('undo');
    const app = await atTheWait(undo.provider);
    const { run } = app;
    await run.cancel();
    await undo.started();
    if (state === 'paused') {
      await run.pause();
      undo.open();
      await runAllDue(app);
    }
    await run.cancel({ compensate: false });
    await run.finished();
    undo.open();
    const { compensation, steps } = await run.describe();
    expect(compensation).toBe('cancelled');
    expect(Object.fromEntries(steps.map((step) => [step.nodeId, step.compensation?.state]))).toEqual({
      a: 'cancelled',
      each: 'cancelled',
      child: state === 'paused' ? 'completed' : 'cancelled',
    });
  });

  it('retries by itself, shows its failure, and lets the others go on', async () => {
    const undo = ({ input }: any) => (input === 'in' ? Promise.reject(new Error('Stuck')) : null);
    const { run, db } = await atTheWait(handler('undo', undo, { retry: { attempts: 2, delay: 0 } }));
    await run.cancel();
    await run.finished();
    expect((await stepsOf(db, run.id)).filter(({ role }) => role === 'compensation')).toMatchObject([
      { node_id: 'a', state: 'completed' },
      { node_id: 'child', state: 'discarded', attempt: 2 },
      { item: 0, state: 'completed' },
      { item: 1, state: 'completed' },
    ]);
  });

  it('undoes a step that succeeds after the cancel', async () => {
    const held = heldStep();
    const undo = notingStep('undo');
    const { cyclone } = await bootApp({ providers: [held.provider, undo.provider] });
    const run = await cyclone.submit(
      flow('late', (w) => w.step('a', 'held', 5, { compensate: 'undo' })),
      null,
    );
    await held.started();
    expect(await run.cancel()).toMatchObject({ state: 'compensating' });
    await until(() => held.signals[0]!.aborted);
    held.open();
    expect(await run.finished()).toBe('cancelled');
    expect(undo.inputs).toEqual([{ input: 5, output: 5 }]);
  });
});

describe('retry', () => {
  it('runs again only what failed, in children and items too', async () => {
    const calls: string[] = [];
    let mended = false;
    const fragile = (name: string) => {
      calls.push(name);
      if (name.startsWith('bad') && !mended) throw new Error('Not yet');
      return name;
    };
    const Child = flow('child', (w) =>
      w.step('b', 'fragile', w.input, { after: [w.step('a', 'fragile', 'first')] }),
    );
    const Root = flow('root', (w) =>
      w.step('end', 'echo', [
        w.step('step', 'fragile', 'bad step'),
        w.child('child', Child, 'bad child'),
        w.forEach('steps', ['item', 'bad item', 'last item'], 'fragile', { concurrency: 1 }),
        w.forEach('children', ['kid', 'bad kid'], Child),
      ]),
    );
    const { cyclone, db } = await bootApp({ providers: [echo, handler('fragile', fragile, ONCE)] });
    const run = await cyclone.submit(Root, null);
    expect(await run.finished()).toBe('failed');
    const [child] = await db.query(`SELECT id FROM cyclone_runs WHERE parent_node_id = 'child'`);
    await expect(cyclone.run(child.id).retry()).rejects.toThrow('is a child');

    mended = true;
    calls.length = 0;
    expect(await run.retry()).toMatchObject({ outcome: 'retried' });
    const items = ['item', 'bad item', 'last item'];
    expect(await run.result()).toEqual(['bad step', 'bad child', items, ['kid', 'bad kid']]);
    expect(calls.sort()).toEqual(['bad child', 'bad item', 'bad kid', 'bad step', 'last item']);
    expect(await countOf(db, 'cyclone_runs')).toBe(4);
    expect(await run.retry()).toMatchObject({ changed: false, outcome: 'not-failed' });
  });

  it('resets attempts and reclaims, and never the generation', async () => {
    const { cyclone, db } = await bootApp({ providers: [broken] });
    const runs = [
      await cyclone.enqueue('broken'),
      await cyclone.submit(
        flow('f', (w) => w.step('a', 'broken')),
        null,
      ),
    ];
    for (const run of runs) {
      await run.finished();
      await db.query('UPDATE cyclone_finished_steps SET reclaims = 4');
      await run.retry();
      await run.finished();
      expect(await stepsOf(db, run.id)).toMatchObject([
        { attempt: 1, reclaims: 0, lease_generation: '2', errors: { length: 2 } },
      ]);
    }
  });
});
