import { expect, it } from 'vitest';
import { defineStep, type DatabaseUnavailableError } from '../../../src/index.js';
import { raw } from '../../../lib/store/sql.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, describeUnpooled, testDatabase } from '../../support/database.js';
import { spawnFixture } from '../../support/process.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { echo } from '../core/helpers.js';
import { bootBehindProxy, committing, ledgerStep, proxyTo } from './support.js';

describeOnServer('when connections go silent without closing', () => {
  // These wait out real timeouts, so they share the wait.
  it('a listener is replaced, a producer gives up, and a transactional step gets another connection', async () => {
    const outcomes = await Promise.allSettled([listenerIsReplaced(), producerGivesUp(), stepMovesOn()]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  });

  it('a process can still stop', async () => {
    const db = await testDatabase();
    const proxy = await proxyTo(db.url);
    const worker = await spawnFixture(FIXTURE, { URL: proxy.url, SCHEMA: db.schema });
    await worker.waitForLine(/^ready$/);
    proxy.blackHole();
    worker.kill('SIGTERM');
    expect(await worker.exited).toEqual({ code: 0, signal: null });
  });
});

describeUnpooled('when direct connections go silent', () => {
  it('a pool drops them all after one timeout, and ends the transaction that it left open', async () => {
    const { db, engine, proxy } = await bootBehindProxy();
    const pool = engine.runtime.openPool(3, 200);
    const lock = raw(`LOCK ${db.schema}.cyclone_inbox`);
    await Promise.all([1, 2, 3].map(() => pool.query(raw('SELECT'))));
    const cut = pool.transaction(async (session) => {
      await session.query(lock);
      proxy.silence();
    });
    await expect(cut).rejects.toMatchObject({ code: 'DATABASE_UNAVAILABLE', outcome: 'unknown' });
    await expect(pool.transaction((session) => session.query(lock))).resolves.toEqual([]);
    await pool.close();
  });
});

describeOnServer('a worker that freezes inside a transaction', () => {
  it('has the transaction ended, so that its locks hold nobody up and its writes are lost', async () => {
    const db = await testDatabase();
    const ledger = await ledgerStep(db);
    const frozen = await spawnFixture(FIXTURE, { URL: db.url, SCHEMA: db.schema });
    await frozen.waitForLine(/^ready$/);
    const job = await (await bootApp({ db })).cyclone.enqueue('post', 7);
    await frozen.waitForLine(/^locked$/);
    await bootApp({ db, providers: [ledger.provider] });
    expect(await job.result()).toBe(7);
    frozen.kill('SIGCONT');
    await frozen.waitForLine(/could not confirm its lease/);
    expect(await ledger.entries()).toEqual([7]);
  });
});

const FIXTURE = new URL('freezing-worker.fixture.ts', import.meta.url);

async function listenerIsReplaced() {
  const db = await testDatabase();
  const proxy = await proxyTo(db.url);
  const { hints } = (await bootApp({ db, listenDatabase: proxy.url, providers: [echo] })).engine.runtime;
  const { cyclone } = await bootApp({ db });
  await until(() => hints.isListening);
  proxy.silence();
  expect(await (await cyclone.enqueue('echo', 'polled')).result()).toBe('polled');
  await until(() => !hints.isListening);
  await until(() => hints.isListening);
}

async function producerGivesUp() {
  const { cyclone, db, proxy } = await bootBehindProxy();
  const Job = defineStep<string>('job');
  const dropped = proxy.dropReply(committing(/landed/), { silently: true });
  const landed = cyclone.enqueue(Job, 'landed').catch((error: unknown) => error);
  await dropped;
  proxy.blackHole();
  const later = await Promise.allSettled(Array.from({ length: 5000 }, () => cyclone.enqueue(Job, 'later')));
  expect(await landed).toMatchObject({ code: 'DATABASE_UNAVAILABLE', outcome: 'unknown' });
  const errors = later.map((call) => (call as PromiseRejectedResult).reason as DatabaseUnavailableError);
  expect(new Set(errors.map(({ outcome }) => outcome))).toEqual(new Set(['not-committed']));
  proxy.heal();
  await cyclone.enqueue(Job, 'healed');
  expect(await countOf(db, 'cyclone_runs')).toBe(2);
}

async function stepMovesOn() {
  const db = await testDatabase();
  const proxy = await proxyTo(db.url);
  const ledger = await ledgerStep(db);
  const { cyclone } = await bootApp({ db, database: proxy.url, providers: [ledger.provider] });
  const dropped = proxy.dropReply(/START TRANSACTION/, { silently: true });
  const job = await cyclone.enqueue('post', 7);
  await dropped;
  expect(await job.result()).toBe(7);
  expect(await db.query('SELECT attempt FROM cyclone_steps')).toEqual([{ attempt: 1 }]);
}
