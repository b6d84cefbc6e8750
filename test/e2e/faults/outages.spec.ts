import pg from 'pg';
import { expect, it } from 'vitest';
import { DatabaseUnavailableError, defineStep } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { shield } from '../../support/database.js';
import { until } from '../../support/until.js';
import { echo, flow, heldStep } from '../core/helpers.js';
import { describeWithBinaries, ownServer, proxyTo } from './support.js';

const schema = 'public';

async function query(url: string, text: string) {
  const client = new pg.Client({ connectionString: url, ...shield });
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

const post = handler(
  'post',
  async (entry, { manager }) => {
    await manager.query('INSERT INTO ledger VALUES ($1)', [entry]);
  },
  { transactional: true, retry: { attempts: 10, delay: 1 } },
);

describeWithBinaries('when the database goes away', () => {
  it('calls of every sort fail together and say that nothing was written, the log stays quiet, and work resumes', async () => {
    const server = await ownServer();
    const held = heldStep();
    const { cyclone, logs } = await bootApp({
      database: server.url,
      schema,
      providers: [held.provider, echo],
    });
    const running = await cyclone.enqueue('held', 'survivor');
    await held.started();
    await server.stop('immediate');
    await until(async () => (await cyclone.health()).database === 'down');
    held.open();

    // If each waited for the one before it, this would take hours.
    const keys = [{}, { uniqueKey: 'k' }, { sequenceKey: 's' }, { sequenceKey: 't', idempotencyKey: 'k' }];
    const calls = keys.flatMap((options) =>
      Array.from({ length: 1000 }, () => cyclone.enqueue('echo', 0, options)),
    );
    const errors = await Promise.all(
      calls.map((call) => call.catch((error) => `${error.code} ${error.outcome}`)),
    );
    expect(new Set(errors)).toEqual(new Set(['DATABASE_UNAVAILABLE not-committed']));
    expect(logs.filter((line) => /^(warn|error)/.test(line))).toHaveLength(1);

    // A call outlasts a short outage.
    const [after] = await Promise.all([cyclone.enqueue('echo', 'after'), server.start()]);
    expect([await running.result(), await after.result()]).toEqual(['survivor', 'after']);
    expect(held.signals).toHaveLength(1);
    expect(await cyclone.runs.list({})).toHaveLength(2);
  });

  it('connections to a server that has turned read-only are dropped', async () => {
    const server = await ownServer();
    await query(server.url, 'CREATE TABLE ledger (entry integer)');
    const { cyclone } = await bootApp({ database: server.url, schema, providers: [post] });
    await (await cyclone.enqueue('post', 1)).result();

    // Open connections turn read-only, and new ones, as after a change of address, can write.
    await query(server.url, 'ALTER ROLE postgres SET default_transaction_read_only = off');
    await query(server.url, 'ALTER SYSTEM SET default_transaction_read_only = on');
    await query(server.url, 'SELECT pg_reload_conf(), pg_sleep(0.1)');
    const job = await cyclone.enqueue('post', 2);
    await job.result();
    expect((await job.describe()).steps).toMatchObject([{ attempt: 1 }]);
    expect(await query(server.url, 'TABLE ledger')).toEqual([{ entry: 1 }, { entry: 2 }]);
  });

  it('a promoted synchronous standby has all acknowledged work, and the same workers finish it', async () => {
    const primary = await ownServer({ settings: { synchronous_standby_names: '*' } });
    const standby = await ownServer({ standbyOf: primary });
    await query(primary.url, 'CREATE TABLE ledger (entry integer)');
    const address = await proxyTo(primary.url);
    const options = { database: address.url, schema };
    for (const _ of [1, 2]) await bootApp({ ...options, providers: [echo, post] });
    const { cyclone } = await bootApp(options);
    const posting = flow('posting', (w) =>
      w.step('post', defineStep('post'), w.step('echo', 'echo', w.input)),
    );

    const acknowledged: number[] = [];
    const refused: number[] = [];
    let next = 0;
    let goal = Infinity;
    const producers = Array.from({ length: 8 }, async () => {
      while (acknowledged.length < goal) {
        const entry = next++;
        try {
          const run = await cyclone.submit(posting, entry);
          acknowledged.push(entry);
          if (entry % 4 === 0) await run.finished();
        } catch (error) {
          if (!(error instanceof DatabaseUnavailableError)) throw error;
          if (error.outcome === 'not-committed') refused.push(entry);
        }
      }
    });
    await until(() => acknowledged.length >= 100);
    await primary.stop('immediate');
    address.target = standby.url;
    await query(standby.url, 'SELECT pg_promote()');
    goal = acknowledged.length + 100;
    await Promise.all(producers);

    await until(async () => (await cyclone.runs.list({ state: 'running' })).length === 0);
    const entries = (await query(standby.url, 'TABLE ledger')).map(({ entry }) => entry);
    expect(entries).toEqual(expect.arrayContaining(acknowledged));
    expect(new Set(entries).size).toBe(entries.length);
    expect(entries.filter((entry) => refused.includes(entry))).toEqual([]);
  });
});
