import pg from 'pg';
import { DataSource } from 'typeorm';
import { expect, it, onTestFinished } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer, testDatabase } from '../../support/database.js';
import { gate, until } from '../../support/until.js';
import { countOf, echo, flow } from '../core/helpers.js';
import { HOSTILE_SETTINGS, spoilDriver } from '../../environments/hostile-host.js';
import { describeWithBinaries, ownServer } from './support.js';

describeOnServer("when handlers hold every connection of the app's pool", () => {
  it('heartbeats and completions go on', async () => {
    const db = await testDatabase();
    const source = await new DataSource({ type: 'postgres', url: db.url, poolSize: 2 }).initialize();
    onTestFinished(() => source.destroy());
    const release = gate();
    const hog = handler('hog', () => source.transaction(() => release.opened));
    const { cyclone } = await bootApp({
      db,
      database: source,
      providers: [hog, echo],
      worker: { lease: '3s' },
    });
    const hogs = await cyclone.enqueueMany('hog', [1, 2, 3]);
    await until(() => (source.driver as any).master.waitingCount === 1);

    const [{ since }] = await db.query('SELECT now()::text AS since');
    expect(await (await cyclone.enqueue('echo', 'through')).result()).toBe('through');
    await until(() => countOf(db, `cyclone_workers WHERE heartbeat_at > '${since}'`));
    release.open();
    expect(await Promise.all(hogs.map((job) => job.finished()))).toEqual(Array(3).fill('completed'));
  });
});

describeWithBinaries('on a server to itself', () => {
  it("the host's type parsers and session defaults change nothing", async () => {
    const server = await ownServer({ settings: HOSTILE_SETTINGS });
    const db = await testDatabase();
    onTestFinished(spoilDriver());
    const payload = { text: "back\\slash 'é'", at: new Date('2031-02-03T04:05:06.789Z'), big: 2n ** 70n };
    const sibling = handler('sibling', (input) => input, { transactional: true });
    const fan = flow('fan', (w) =>
      w.forEach('each', w.input, 'sibling', { after: [w.sleep('nap', 1), w.waitFor('go', 'go')] }),
    );
    const options = { db, database: server.url, schema: 'public' };
    const { cyclone } = await bootApp({ ...options, providers: [sibling] });
    await bootApp({ ...options, providers: [sibling] });

    const run = await cyclone.submit(fan, Array(20).fill(payload), { uniqueKey: payload.text });
    expect((await cyclone.submit(fan, [], { uniqueKey: payload.text })).id).toBe(run.id);
    await run.signal('go');
    expect(await run.result()).toEqual(Array(20).fill(payload));
    const later = await cyclone.enqueue('sibling', null, { runAt: payload.at });
    expect((await later.describe()).steps).toMatchObject([{ waitingFor: { until: payload.at } }]);
  });

  it('an old snapshot elsewhere does not make each step read more as dead rows pile up', async () => {
    const server = await ownServer({ settings: { shared_preload_libraries: 'pg_stat_statements' } });
    const bystander = new pg.Client(server.url);
    const observer = new pg.Client(server.url);
    for (const client of [bystander, observer]) await client.on('error', () => {}).connect();
    const { cyclone } = await bootApp({
      database: server.url,
      schema: 'public',
      providers: [echo],
    });
    await observer.query('CREATE EXTENSION pg_stat_statements');
    await bystander.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');

    /** Blocks that claims fetched, for each of these many jobs. */
    async function blocksPerClaimedStep(jobs: number): Promise<number> {
      await observer.query('SELECT pg_stat_statements_reset()');
      await cyclone.enqueueMany('echo', Array(jobs).fill(0), { delay: 1 });
      await until(async () => (await cyclone.runs.list({ state: 'running', limit: 1 })).length === 0);
      const { rows } = await observer.query(`
        SELECT sum(shared_blks_hit + shared_blks_read)::float8 / sum(rows)::float8 AS blocks
        FROM pg_stat_statements WHERE query LIKE '%picked AS%'`);
      return rows[0].blocks;
    }

    const early = await blocksPerClaimedStep(1000);
    await blocksPerClaimedStep(15_000);
    const late = await blocksPerClaimedStep(1000);
    expect(late).toBeLessThan(early * 1.5);
  });
});
