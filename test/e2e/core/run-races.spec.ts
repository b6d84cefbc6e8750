import { expect, it } from 'vitest';
import { defineStep, fromAll } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, testDatabase, type TestDatabase } from '../../support/database.js';
import { begin, countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import {
  echo,
  flow,
  heldStep,
  nodeStates,
  notingStep,
  postLargeSignals,
  runAllDue,
  untilBlocked,
} from './helpers.js';

const HOUR = 3_600_000;
const TWENTY = Array.from({ length: 20 }, (_, n) => n);
const Other = defineStep<number, number>('other');
const Later = flow('later', (w) => w.waitFor('wait', 'go', { after: [w.step('first', 'held')] }));

async function lock(db: TestDatabase, table: string) {
  const holder = await begin(db);
  await holder.query(`SELECT FROM ${table} FOR UPDATE`);
  return holder;
}

describeOnServer.each([
  ['siblings', (w: any) => fromAll(TWENTY.map((n) => w.step(`s${n}`, 'held', n)))],
  ['items', (w: any) => w.forEach('each', TWENTY, 'held')],
])('twenty %s that finish at once on four workers', (_, spread) => {
  async function running() {
    const db = await testDatabase();
    const held = heldStep();
    const join = notingStep('join');
    const options = { db, providers: [held.provider, join.provider], worker: { concurrency: 5 } };
    const apps = await Promise.all([0, 1, 2, 3].map(() => bootApp(options)));
    const run = await apps[0]!.cyclone.submit(
      flow('wide', (w) => w.step('join', 'join', spread(w))),
      null,
    );
    await held.started(20);
    async function expectOneJoin() {
      expect(await run.result({ timeout: '20s' })).toEqual(TWENTY);
      for (const app of apps) await runAllDue(app);
      expect(join.inputs).toEqual([TWENTY]);
    }
    return { db, held, expectOneJoin };
  }

  it('join once when all four planned from the same state of the run', async () => {
    const { db, held, expectOneJoin } = await running();
    const holders = [];
    for (const workerId of [1, 2, 3, 4])
      holders.push(await lock(db, `cyclone_live_steps WHERE worker_id = ${workerId}`));
    held.open();
    for (const holder of holders) await untilBlocked(db, holder);
    for (const [index, holder] of holders.entries()) {
      await holder.query('COMMIT');
      await until(
        async () =>
          (await countOf(db, `cyclone_live_steps WHERE worker_id = ${index + 1} AND kind = 'held'`)) === 0,
      );
    }
    await expectOneJoin();
  });

  it('join once, with no outcome kept waiting, when the run is locked', async () => {
    const { db, held, expectOneJoin } = await running();
    const holder = await lock(db, 'cyclone_workflow_runs');
    held.open();
    await until(async () => (await countOf(db, 'cyclone_finished_steps')) === 20);
    await holder.query('COMMIT');
    await expectOneJoin();
  });
});

describeOnServer('a worker that remembers an outdated state of a run', () => {
  const Pair = flow('pair', (w) =>
    w.step('join', 'echo', [w.step('mine', 'held', 1), w.step('theirs', Other, 2)]),
  );

  it('still joins on a sibling that another worker finished', async () => {
    const held = heldStep();
    const { cyclone, db } = await bootApp({ providers: [held.provider, echo] });
    const run = await cyclone.submit(Pair, null);
    await held.started();
    await bootApp({ db, providers: [notingStep('other').provider] });
    await until(() => countOf(db, `cyclone_workflow_runs WHERE marks = 'acp'`));
    held.open();
    expect(await run.result({ timeout: '20s' })).toEqual([1, 2]);
  });

  it('still finds a signal that another process sent', async () => {
    const held = heldStep();
    const { cyclone, db } = await bootApp({ providers: [held.provider] });
    const run = await cyclone.submit(Later, null);
    await held.started();
    await (await bootApp({ db })).cyclone.run(run.id).signal('go', 'early');
    held.open();
    expect(await run.result({ timeout: '20s' })).toBe('early');
  });
});

describeOnServer('a signal', () => {
  const Timed = flow('timed', (w) => w.waitFor('wait', 'go', { timeout: '1h', onTimeout: 'continue' }));

  it('that lands while its wait is being started is not lost, and goes to no other run', async () => {
    const held = heldStep();
    const app = await bootApp({ providers: [held.provider] });
    const [run, other] = await app.cyclone.submitMany(Later, [null, null]);
    await held.started(2);
    const holder = await lock(app.db, 'cyclone_live_steps');
    held.open();
    await untilBlocked(app.db, holder);
    // Another process sends it, so the worker's plan rests on a run without the signal.
    const sender = await bootApp({ db: app.db });
    await sender.cyclone.run(run!.id).signal('go', 'mine');
    await holder.query('COMMIT');
    expect(await run!.result({ timeout: '20s' })).toBe('mine');
    await runAllDue(app);
    expect(await nodeStates(app.db, other!.id)).toMatchObject({ wait: 'waiting' });
  });

  it('that was committed before the timeout was seen wins over it', async () => {
    const app = await bootApp({ providers: [echo], worker: { autoStart: false } });
    const run = await app.cyclone.submit(Timed, null);
    const tx = await begin(app.db);
    await run.signal('go', 'in time', { tx });
    await tx.query('COMMIT');
    await app.engine.advanceClock(2 * HOUR);
    await app.cyclone.start();
    expect(await run.result()).toBe('in time');
  });

  it('and a timeout that wait for the same lock give one answer, which the sender is told', async () => {
    const app = await bootApp({ providers: [echo] });
    const run = await app.cyclone.submit(Timed, null);
    const holder = await lock(app.db, 'cyclone_workflow_runs');
    await app.engine.advanceClock(2 * HOUR);
    const sending = run.signal('go', 'sent').then(
      () => 'sent',
      ({ code }) => code,
    );
    await untilBlocked(app.db, holder);
    await Promise.all([holder.query('COMMIT'), runAllDue(app)]);
    expect([
      ['sent', 'sent'],
      ['SIGNAL_REFUSED', null],
    ]).toContainEqual([await sending, await run.result()]);
  });

  it('is accepted from only one of two senders', async () => {
    const { cyclone, db } = await bootApp();
    const run = await cyclone.submit(Timed, null);
    const holder = await lock(db, 'cyclone_workflow_runs');
    const sending = Promise.allSettled([0, 1].map((n) => run.signal('go', n)));
    await untilBlocked(db, holder, 2);
    await holder.query('COMMIT');
    const accepted = (await sending).flatMap(({ status }, n) => (status === 'fulfilled' ? [n] : []));
    expect(accepted).toEqual([await run.result()]);
  });
});

describeOnServer.each(['job', 'workflow'])('a cancel that races the completion of a %s', (type) => {
  it.each(['cancel', 'completion'])('says who won when the %s is first in line', async (first) => {
    const held = heldStep();
    const { cyclone, db } = await bootApp({ providers: [held.provider] });
    const One = flow('one', (w) => w.step('a', 'held', 1));
    const run = await (type === 'job' ? cyclone.enqueue('held', 1) : cyclone.submit(One, null));
    await held.started();
    const holder = await lock(db, 'cyclone_live_steps');
    if (first === 'completion') {
      held.open();
      await untilBlocked(db, holder);
    }
    const cancelling = run.cancel();
    if (first === 'cancel') {
      await untilBlocked(db, holder);
      held.open();
    }
    await untilBlocked(db, holder, 2);
    await holder.query('COMMIT');
    const { changed, outcome } = await cancelling;
    const state = await run.finished();
    expect([changed, outcome]).toEqual(
      state === 'cancelled' ? [true, 'cancelled'] : [false, 'already-finished'],
    );
    expect(state).toBe(first === 'completion' ? 'completed' : 'cancelled');
    expect(await db.query('SELECT state FROM cyclone_steps')).toEqual([{ state }]);
  });
});

describeOnServer('a last step whose outcome is committing', () => {
  it.each(['cancel', 'deadline'])('completes its run, and a %s undoes nothing', async (stop) => {
    const [held, undo] = [heldStep(), notingStep('undo')];
    const { cyclone, db, engine } = await bootApp({ providers: [echo, held.provider, undo.provider] });
    const Saga = flow('saga', (w) => w.step('b', 'held', w.step('a', 'echo', 1, { compensate: 'undo' })));
    const run = await cyclone.submit(Saga, null, { deadline: '1h' });
    await held.started();
    const holder = await lock(db, 'cyclone_live_steps');
    held.open();
    await untilBlocked(db, holder);
    const stopping = stop === 'cancel' ? run.cancel() : engine.advanceClock(2 * HOUR);
    await untilBlocked(db, holder, 2);
    await holder.query('COMMIT');
    await stopping;
    expect(await run.finished()).toBe('completed');
    expect(undo.inputs).toEqual([]);
  });

  it.each(['none', 'first', 'last'])(
    "completes a child that its parent's cancel has yet to reach, and its parent undoes it whole (flood of signals: %s)",
    async (flood) => {
      const [held, undo] = [heldStep(), notingStep('undo')];
      const { cyclone, db } = await bootApp({ providers: [echo, held.provider, undo.provider] });
      const Saga = flow('saga', (w) => w.step('b', 'held', w.step('a', 'echo', 'a', { compensate: 'undo' })));
      const Parent = flow('parent', (w) => w.child('child', Saga, 'child', { compensate: 'undo' }));
      const run = await cyclone.submit(Parent, null);
      await held.started();
      const holder = await lock(db, 'cyclone_live_steps');
      const child = await db.query<{ id: string }>(
        `SELECT id FROM cyclone_workflow_runs WHERE workflow = 'saga'`,
      );
      const signals = Array(9).fill('noise');
      const childHolder = await lock(db, `cyclone_workflow_runs WHERE workflow = 'saga'`);
      const cancelling = run.cancel();
      await untilBlocked(db, childHolder);
      if (flood === 'first') await postLargeSignals(db, child, signals);
      await childHolder.query('COMMIT');
      await untilBlocked(db, holder);
      if (flood === 'last') await postLargeSignals(db, child, signals);
      await holder.query(`
      WITH ended AS (DELETE FROM cyclone_live_steps RETURNING *), archived AS (
        INSERT INTO cyclone_finished_steps (run_id, node, item, node_id, finished_at, state, output)
        SELECT run_id, node, item, node_id, now(), 'completed', input FROM ended
      )
      INSERT INTO cyclone_inbox (run_id, event)
      SELECT run_id, json_build_object('type', 'ended', 'node', node, 'item', item, 'state', 'completed') FROM ended;
      COMMIT`);
      await cancelling;
      expect(await run.finished()).toBe('cancelled');
      expect(undo.inputs).toEqual([{ input: 'child', output: 'a' }]);
      held.open();
    },
  );
});
