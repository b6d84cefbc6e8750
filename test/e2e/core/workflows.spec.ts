import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { fromAll, join, oneOf } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { begin, countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import {
  broken,
  echo,
  flow,
  heldStep,
  nodeStates,
  notingStep,
  ONCE,
  runAllDue,
  skip,
  stepsOf,
} from './helpers.js';

const HOUR = 3_600_000;
const odd = handler('odd', (n) => (n % 2 ? n : Promise.reject(new Error(`${n} is even`))), ONCE);
const Odd = flow('only-odd', (w) => w.step('odd', 'odd', w.input));

describe('a graph', () => {
  it('wires inputs from references, paths, objects, joins and literals', async () => {
    const Wired = flow('wired', (w) => {
      const a = w.step('a', 'echo', w.input.get('user'));
      const b = w.step('b', 'echo', null);
      const parts = { name: a.get('name'), none: b.get('x'), pair: join(b, a), all: fromAll([a]), n: 1 };
      return w.step('c', 'echo', parts);
    });
    const { cyclone } = await bootApp({ providers: [echo] });
    const user = { name: 'Ada' };
    const result = await (await cyclone.submit(Wired, { user })).result();
    expect(result).toEqual({ name: 'Ada', none: null, pair: [null, user], all: [user], n: 1 });
  });

  it.each([
    ['cancel', 'failed', 'cancelled'],
    ['run', 'failed', 'completed'],
    ['recover', 'completed', 'completed'],
  ] as const)('with onDepFailure %s ends %s', async (onDepFailure, state, next) => {
    const Flow = flow('flow', (w) => {
      w.step('aside', 'echo', 1);
      return w.step('next', 'echo', { got: w.step('bad', 'broken') }, { onDepFailure });
    });
    const { cyclone, db } = await bootApp({ providers: [echo, broken] });
    const run = await cyclone.submit(Flow, null);
    expect(await run.finished()).toBe(state);
    expect(await nodeStates(db, run.id)).toEqual({ aside: 'completed', bad: 'discarded', next });
    expect(await run.result().catch((error) => error.failure.nodeId)).toEqual(
      state === 'failed' ? 'bad' : { got: null },
    );
  });

  it('passes a skip along every edge but optional and oneOf', async () => {
    const Branch = flow('branch', (w) => {
      const yes = w.step('yes', 'echo', 'yes', { when: w.input });
      const no = w.step('no', 'echo', 'no', { unless: w.input });
      w.step('follow', 'echo', 1, { after: [yes] });
      return w.step('end', 'echo', [oneOf(yes, no), yes.optional()]);
    });
    const { cyclone, db } = await bootApp({ providers: [echo] });
    const [taken, other, wrong] = await cyclone.submitMany(Branch, [true, null, 'true']);
    expect(await taken!.result()).toEqual(['yes', 'yes']);
    expect(await other!.result()).toEqual(['no', null]);
    expect(await nodeStates(db, other!.id)).toMatchObject({ yes: 'cancelled', follow: 'cancelled' });
    await expect(wrong!.result()).rejects.toThrow('must be a boolean');
  });

  it('has no output where its result node is absent or skipped, which fails a parent that needs it', async () => {
    const Silent = flow('silent', (w) => void w.step('a', 'echo', 1));
    const Skipped = flow('skipped', (w) => w.step('a', 'echo', 1, { when: w.input }));
    const Parent = flow('parent', (w) => w.child('child', Skipped, false));
    const { cyclone } = await bootApp({ providers: [echo] });
    for (const workflow of [Silent, Skipped]) {
      await expect((await cyclone.submit(workflow, false)).result()).rejects.toMatchObject({
        code: 'NO_OUTPUT',
      });
    }
    const parent = await cyclone.submit(Parent, null);
    await expect(parent.result()).rejects.toMatchObject({ failure: { code: 'NO_OUTPUT', nodeId: 'child' } });
  });

  it('is kept by its run, whatever is deployed later, along with its routing and metadata', async () => {
    const version = (text: string) =>
      flow('flow', (w) =>
        w.child(
          'c',
          flow('c', (c) => c.step('s', 'look', text)),
        ),
      );
    const look = handler('look', (input, ctx) => [input, ctx.nodeId, ctx.metadata]);
    const old = await bootApp({ providers: [look], worker: false });
    const run = await old.cyclone.submit(version('old'), null, {
      queue: 'q',
      priority: 3,
      metadata: { by: 'me' },
    });
    await bootApp({ db: old.db, providers: [look], workflows: [version('new')] });
    expect(await run.result()).toEqual(['old', 's', { by: 'me' }]);
    expect(await countOf(old.db, `cyclone_steps WHERE queue = 'q' AND priority = 3`)).toBe(1);
  });
});

describe.each([
  ['steps', 'odd'],
  ['workflows', Odd],
])('a forEach of %s', (_, target: any) => {
  it('keeps item order and joins once, for none, one or several chunks of items', async () => {
    const Each = flow('each', (w) => w.step('join', 'join', w.forEach('each', w.input, target)));
    const lists = [0, 1, 600].map((length) => Array.from({ length }, (_item, n) => 2 * n + 1));
    const joined = notingStep('join');
    const { cyclone } = await bootApp({ providers: [odd, joined.provider] });
    const runs = await cyclone.submitMany(Each, lists);
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(lists);
    expect(joined.inputs).toHaveLength(lists.length);
  });

  it('stops at a failed item, or gives null for it when told to continue', async () => {
    const each = (onItemFailure: any) =>
      flow(onItemFailure, (w) => w.forEach('each', [1, 2, 3], target, { onItemFailure, concurrency: 1 }));
    const { cyclone, db } = await bootApp({ providers: [odd] });
    await expect((await cyclone.submit(each('fail'), null)).result()).rejects.toThrow(
      'Item 1 failed: 2 is even',
    );
    expect(await countOf(db, `cyclone_steps WHERE input = '3'`)).toBe(0);
    expect(await (await cyclone.submit(each('continue'), null)).result()).toEqual([1, null, 3]);
  });
});

describe('a forEach', () => {
  it('shares context with each item, and has only `concurrency` of them under way', async () => {
    const held = heldStep();
    const Each = flow('each', (w) =>
      w.forEach('each', [1, 2, 3, 4], 'held', { input: (n) => [n, w.input], concurrency: 2 }),
    );
    const { cyclone, db } = await bootApp({ providers: [held.provider] });
    const run = await cyclone.submit(Each, 'x');
    await held.started(2);
    expect(await countOf(db, 'cyclone_steps WHERE item IS NOT NULL')).toBe(2);
    held.open();
    expect(await run.result()).toEqual([1, 2, 3, 4].map((n) => [n, 'x']));
  });

  it('fails its node on something that is no list, or on results past the payload limit', async () => {
    const Each = flow('each', (w) => w.forEach('each', w.input, 'large'));
    const { cyclone } = await bootApp({
      providers: [handler('large', () => 'x'.repeat(900))],
      maxPayloadBytes: 2000,
    });
    const [text, large] = await cyclone.submitMany(Each, ['abc', [1, 2, 3]]);
    await expect(text!.result()).rejects.toThrow('needs an array');
    await expect(large!.result()).rejects.toThrow('over the payload limit');
  });

  it('makes rows a window at a time even when each item fans out in turn', async () => {
    const list = Array.from({ length: 300 }, (_, n) => n);
    const Inner = flow('inner', (w) => w.forEach('inner', list, 'echo'));
    const Outer = flow('outer', (w) => w.forEach('outer', list, Inner));
    const { cyclone, db } = await bootApp({ providers: [echo], worker: false });
    await cyclone.submit(Outer, null);
    expect(await countOf(db, 'cyclone_live_steps')).toBeLessThan(6000);
  });
});

describe('a child', () => {
  const Child = flow('shipping', (w) => w.step('last', 'odd', w.waitFor('wait', 'go')), { deadline: '1h' });
  const Parent = flow('parent', (w) => w.child('ship', Child, null));

  async function family() {
    const app = await bootApp({ providers: [odd] });
    const parent = await app.cyclone.submit(Parent, null);
    const [row] = await app.db.query('SELECT * FROM cyclone_runs WHERE parent_run_id = $1', [parent.id]);
    return { app, parent, row, child: app.cyclone.run(row.id) };
  }

  it('is linked to its parent, whose node takes its result', async () => {
    const { app, parent, row, child } = await family();
    expect(row).toMatchObject({ workflow: 'shipping', parent_node_id: 'ship', result_node: 'last' });
    expect(await stepsOf(app.db, parent.id)).toMatchObject([
      { state: 'waiting_child', child_workflow: 'shipping', child_needs_result: true },
    ]);
    await child.signal('go', 7);
    expect(await parent.result()).toBe(7);
  });

  type Family = Awaited<ReturnType<typeof family>>;
  it.each([
    ['fails', ({ child }: Family) => child.signal('go', 2), '2 is even'],
    ['is cancelled', ({ child }: Family) => child.cancel({ reason: 'Not today' }), 'Not today'],
    ['passes its deadline', ({ app }: Family) => skip(app, HOUR), 'deadline'],
  ])('settles its parent when it %s', async (_, end, message) => {
    const members = await family();
    await end(members);
    await expect(members.parent.result()).rejects.toThrow(message);
  });
});

describe('waits', () => {
  const Two = flow('two', (w) => {
    const first = w.waitFor('first', 'go', { schema: z.number(), after: [w.sleep('nap', '1h')] });
    return w.step('both', 'echo', [first, w.waitFor('second', 'go', { after: [first] })]);
  });

  it('keep early signals in order, drop repeats, and refuse what no wait can take', async () => {
    const app = await bootApp({ providers: [echo] });
    const run = await app.cyclone.submit(Two, null);
    await expect(run.signal('og')).rejects.toThrow('waits for "go"');
    await expect(run.signal('go', 'one')).rejects.toMatchObject({ code: 'VALIDATION' });
    expect(await run.signal('go', 1, { id: 'a' })).toMatchObject({ outcome: 'accepted' });
    expect(await run.signal('go', 9, { id: 'a' })).toMatchObject({ outcome: 'duplicate' });
    await run.signal('go', 2);
    await expect(run.signal('go', 3)).rejects.toMatchObject({ code: 'SIGNAL_REFUSED' });
    expect(await nodeStates(app.db, run.id)).toMatchObject({ nap: 'waiting', first: 'pending' });
    expect(await countOf(app.db, 'cyclone_live_steps')).toBe(0);
    await skip(app, HOUR);
    expect(await run.result()).toEqual([1, 2]);
    await expect(run.signal('go', 4)).rejects.toThrow('has finished');
  });

  it('take a signal sent with tx only if that commits', async () => {
    const { cyclone, db } = await bootApp({ providers: [echo] });
    const run = await cyclone.submit(
      flow('one', (w) => w.waitFor('wait', 'go')),
      null,
    );
    for (const end of ['ROLLBACK', 'COMMIT']) {
      const tx = await begin(db);
      expect(await run.signal('go', end, { tx })).toMatchObject({ outcome: 'queued' });
      await tx.query(end);
    }
    expect(await run.result()).toBe('COMMIT');
  });

  it('time out at a duration or a date from the input, by failing or with null', async () => {
    const timed = (onTimeout: any) =>
      flow(onTimeout, (w) => w.waitFor('w', 'go', { timeout: w.input, onTimeout }));
    const app = await bootApp({ providers: [echo] });
    const strict = await app.cyclone.submit(timed('fail'), '2h');
    const lenient = await app.cyclone.submit(timed('continue'), new Date(Date.now() + 2 * HOUR));
    await skip(app, HOUR);
    expect(await countOf(app.db, `cyclone_runs WHERE state = 'running'`)).toBe(2);
    await skip(app, HOUR);
    await expect(strict.result()).rejects.toMatchObject({ failure: { code: 'WAIT_TIMEOUT' } });
    expect(await lenient.result()).toBeNull();
  });

  it('hold back a delayed run, whose deadline counts from its start and aborts its handler', async () => {
    const held = heldStep();
    const app = await bootApp({ providers: [held.provider] });
    const Slow = flow('slow', (w) => w.step('a', 'held'), { deadline: '1h' });
    const run = await app.cyclone.submit(Slow, null, { delay: '2h' });
    await runAllDue(app);
    expect(await nodeStates(app.db, run.id)).toEqual({ a: 'pending' });
    await app.engine.advanceClock(2 * HOUR);
    await held.started();
    await app.engine.advanceClock(HOUR);
    await expect(run.result()).rejects.toMatchObject({ failure: { code: 'DEADLINE_EXCEEDED' } });
    await until(() => held.signals[0]!.aborted);
  });
});
