import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { terminateLapsedBackends } from '../../../lib/store/fleet/workers.js';
import { raw, sql } from '../../../lib/store/sql.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer, isPooled, testDatabase, type TestDatabase } from '../../support/database.js';
import { until } from '../../support/until.js';

const providers = [handler('echo', (input) => input)];

function withParameters(url: string, parameters: Record<string, string>): string {
  return `${url}${url.includes('?') ? '&' : '?'}${new URLSearchParams(parameters).toString()}`;
}

async function connect(db: TestDatabase): Promise<pg.Client> {
  const client = new pg.Client(db.poolConfig).on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

describeOnServer("with a URL's own parameters", () => {
  it('the engine keeps the name by which the sweep finds it', async () => {
    const db = await testDatabase();
    const { engine } = await bootApp({ db, database: withParameters(db.url, { application_name: 'shop' }) });
    const name = raw(`SELECT current_setting('application_name') AS name`);
    expect(await engine.runtime.db.query(name)).toEqual([{ name: engine.runtime.tag }]);
  });

  it("a migration's statements are not cut short by query_timeout", async () => {
    const db = await testDatabase();
    const { engine } = await bootApp({ db, database: withParameters(db.url, { query_timeout: '50' }) });
    const slow = sql`SELECT ${1}::int AS one FROM pg_sleep(0.2)`;
    const rows = await engine.runtime.db.transaction((session) => session.query(slow), { timeout: 0 });
    expect(rows).toEqual([{ one: 1 }]);
  });

  it('a listener whose certificate cannot be read leaves the worker polling', async () => {
    const db = await testDatabase();
    const listenDatabase = withParameters(db.url, { sslrootcert: `${db.schema}.pem` });
    const { cyclone } = await bootApp({ db, providers, listenDatabase });
    expect(await (await cyclone.enqueue('echo', 1)).result()).toBe(1);
    expect(await cyclone.health()).toMatchObject({ status: 'degraded', listener: 'down' });
  });
});

describeOnServer("on the app's own connection", () => {
  it.runIf(!isPooled)('DISCARD ALL costs one clear error, and enqueueing then goes on', async () => {
    const { cyclone, db } = await bootApp({ providers });
    const tx = await connect(db);
    const enqueue = async (input: number) => {
      await tx.query('BEGIN');
      const job = await cyclone.enqueue('echo', input, { tx }).finally(() => tx.query('COMMIT'));
      await tx.query('DISCARD ALL');
      return job.result();
    };
    expect(await enqueue(1)).toBe(1);
    await expect(enqueue(2)).rejects.toThrow(/Run the transaction again/);
    expect([await enqueue(2), await enqueue(3)]).toEqual([2, 3]);
  });

  it('the transaction of a frozen worker is ended, though its process once drained', async () => {
    const { cyclone, db, engine } = await bootApp({ providers });
    await cyclone.drain();
    await cyclone.start();
    const frozen = await connect(db);
    await cyclone.drain();
    await db.query(`UPDATE cyclone_workers SET tag = $1, departed = id = 1`, [db.schema]);
    await frozen.query(`BEGIN; SET LOCAL application_name = ${db.schema}`);
    await terminateLapsedBackends(engine.runtime.db);
    const isOpen = () => db.query('SELECT FROM pg_stat_activity WHERE application_name = $1', [db.schema]);
    await until(async () => (await isOpen()).length === 0, { timeout: 5000 });
    await expect(frozen.query('COMMIT')).rejects.toThrow();
  });
});
