import { DataSource } from 'typeorm';
import { expect, it, onTestFinished } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer, testDatabase } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { gate, until } from '../../support/until.js';
import { echo, flow } from '../core/helpers.js';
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
});
