import pg from 'pg';
import { expect, it } from 'vitest';
import { leasesOf } from '../../../lib/store/steps/leases.js';
import { defineStep } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { shield } from '../../support/database.js';
import { allFinished } from '../../support/runs.js';
import { until } from '../../support/until.js';
import { echo, heldStep } from '../core/helpers.js';
import { describeWithBinaries, ownServer } from './support.js';

const CLAIM = `query LIKE '%picked AS%'`;
const POLL = `query LIKE '%RECURSIVE heads AS%'`;
const AUDIT = `query LIKE '%cyclone_leases_at_heads WHERE%'`;
const BLOCKS = '(shared_blks_hit + shared_blks_read)';

/** A worker on a server that counts the blocks which each statement fetches. */
async function observedWorker() {
  const { url } = await ownServer({ settings: { shared_preload_libraries: 'pg_stat_statements' } });
  const held = heldStep('saturated', { concurrency: { limit: 1 } });
  const { cyclone, engine } = await bootApp({
    database: url,
    schema: 'public',
    providers: [echo, held.provider],
  });
  async function connect() {
    const client = new pg.Client({ connectionString: url, ...shield }).on('error', () => {});
    await client.connect();
    return client;
  }
  const observer = await connect();
  await observer.query('CREATE EXTENSION pg_stat_statements');
  const number = async (query: string) => Number(Object.values((await observer.query(query)).rows[0])[0]);

  /** Starts counting afresh, and runs jobs whose delay makes them go through a claim. */
  async function runJobs(count: number) {
    await observer.query('SELECT pg_stat_statements_reset()');
    const jobs = await cyclone.enqueueMany('echo', Array(count).fill(0), { delay: 1 });
    await allFinished(jobs);
  }
  return { cyclone, engine, held, connect, number, runJobs };
}

describeWithBinaries('the blocks that a worker reads', () => {
  it('do not grow with the dead rows that an old snapshot elsewhere keeps', async () => {
    const { engine, connect, number, runJobs } = await observedWorker();
    await (await connect()).query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
    await runJobs(15_000);
    // A poll from the middle of that may have put the cursor back, which the next claim makes up for once.
    await engine.runDue();
    await runJobs(5);
    await runJobs(5);
    const blocks = await number(`SELECT max(${BLOCKS} / calls) FROM pg_stat_statements WHERE ${CLAIM}`);
    const deadPages = await number(`SELECT pg_relation_size('cyclone_live_steps') / 8192`);
    expect(blocks).toBeGreaterThan(0);
    expect(blocks).toBeLessThan(deadPages / 4);
  });

  it('do not grow with steps that are delayed, paused, unserved or behind a saturated limit', async () => {
    const { cyclone, engine, held, number, runJobs } = await observedWorker();
    const clutter = Array(10_000).fill(0);
    await cyclone.queues.pause('paused');
    await cyclone.enqueueMany('echo', clutter, { delay: '1d' });
    await cyclone.enqueueMany('echo', clutter, { queue: 'paused' });
    await cyclone.enqueueMany(defineStep<number>('unserved'), clutter);
    await cyclone.enqueueMany('saturated', clutter);
    await held.started();

    await runJobs(1);
    await leasesOf(engine.runtime.db, 1);
    await until(() => number(`SELECT count(*) FROM pg_stat_statements WHERE ${POLL}`));
    const pagesOfEach = await number(`SELECT pg_relation_size('cyclone_live_steps') / 8192 / 4`);
    for (const statement of [CLAIM, POLL, AUDIT]) {
      const blocks = await number(`SELECT max(${BLOCKS} / calls) FROM pg_stat_statements WHERE ${statement}`);
      expect(blocks).toBeGreaterThan(0);
      expect(blocks).toBeLessThan(pagesOfEach / 2);
    }
    held.open();
  });
});
