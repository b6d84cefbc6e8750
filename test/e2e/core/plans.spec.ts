import { expect, it } from 'vitest';
import { GATES_DUE } from '../../../lib/store/admission/gate-checks.js';
import { uniqueKeysOf } from '../../../lib/store/admission/keys.js';
import { readLines } from '../../../lib/store/admission/parked-steps.js';
import { commit } from '../../../lib/store/commit.js';
import type { Session } from '../../../lib/store/connection/session.js';
import { orphanedSteps, RECOVERY_DUE } from '../../../lib/store/fleet/workers.js';
import { countRuns, listRuns } from '../../../lib/store/queries/list-runs.js';
import { takeMessages } from '../../../lib/store/runs/inbox.js';
import { finishedStreams, purgeRoots } from '../../../lib/store/runs/purge-runs.js';
import { lockRuns } from '../../../lib/store/runs/read-runs.js';
import { readStatus } from '../../../lib/store/runs/read-status.js';
import { WAIT_DUE } from '../../../lib/store/runs/timers.js';
import { render } from '../../../lib/store/render.js';
import { raw, sql } from '../../../lib/store/sql.js';
import { claimSteps } from '../../../lib/store/steps/claim-steps.js';
import { tellChildren } from '../../../lib/store/steps/halt-steps.js';
import { listLeases, listOrphans } from '../../../lib/store/steps/in-place.js';
import { leasesOf } from '../../../lib/store/steps/leases.js';
import { routeOf } from '../../../lib/store/steps/streams.js';
import { survey } from '../../../lib/store/steps/survey.js';
import { LOWEST_ID } from '../../../lib/values/ids.js';
import { defineStep } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';

const ROWS = 60_000;
const BATCH = 10;

/** Blocks of a table and its indexes that this connection has fetched and not yet reported. */
async function blocks(session: Session, name: string) {
  const table = raw(`'${name}'::regclass`);
  const [row] = await session.query<{ blocks: number }>(sql`
    SELECT (pg_stat_get_xact_blocks_fetched(${table}) + sum(pg_stat_get_xact_blocks_fetched(indexrelid)))::int AS blocks
    FROM pg_index WHERE indrelid = ${table}`);
  return row!.blocks;
}

describeOnServer('with statistics taken on an empty table that has since grown', () => {
  it('a claim keeps to its limit, and it and its settlement fetch only their own rows', async () => {
    const { cyclone, db, engine } = await bootApp();
    await db.query(
      'ALTER TABLE cyclone_live_steps SET (autovacuum_enabled = false); ANALYZE cyclone_live_steps',
    );
    const stream = { kind: 'job', queue: 'default', suspect: false, priority: 0, position: 0 };
    const asks = [{ ...stream, worstPriority: 0, count: BATCH }];

    const steps = `${db.schema}.cyclone_live_steps`;

    const claimAndSettle = () =>
      engine.runtime.db.transaction(async (session) => {
        const before = await blocks(session, steps);
        const [claimed = []] = await claimSteps(session, { workerId: 1, quick: true, timed: false }, asks);
        const ended = claimed.map(({ runId, address }) => ({
          step: {
            ...stream,
            attempts: 0,
            runId,
            address,
            node: 0,
            item: -1,
            workerId: 1,
            generation: 1,
            nodeId: null,
          },
          outcome: { state: 'completed', attempted: true } as const,
        }));
        const { refused } = await commit(session, { ended });
        return { claimed: claimed.length, refused, blocks: (await blocks(session, steps)) - before };
      });

    // The connection plans both statements while the table is tiny, and keeps the plans.
    await cyclone.enqueueMany(defineStep<number>('job'), [1, 2]);
    await claimAndSettle();
    await cyclone.enqueueMany(defineStep<number>('job'), Array(ROWS).fill(0));
    const grown = await claimAndSettle();
    const [{ pages }] = await db.query(`SELECT pg_relation_size('cyclone_live_steps')::int / 8192 AS pages`);
    expect(grown).toMatchObject({ claimed: BATCH, refused: [] });
    expect(grown.blocks).toBeGreaterThan(BATCH);
    expect(grown.blocks).toBeLessThan(40 * BATCH);
    expect(pages).toBeGreaterThan(80 * BATCH);
  });

  const id = crypto.randomUUID();
  const runs = `(id, revision, created_at, state, workflow, definition, marks)
    SELECT gen_random_uuid(), 1, now(), 'running', 'flow', 'hash', 'a'`;
  const delayed = `(run_id, node, item, route, position, lease_generation, created_at, run_at, priority, state, kind, queue)
    SELECT gen_random_uuid(), 0, -1, 0, n, 0, now(), now() + n * interval '1 day', 0, 'scheduled', 'job', 'default'`;
  const messages = `(run_id, event) SELECT gen_random_uuid(), '{}'`;
  const keys = `SELECT gen_random_uuid(), now(), 'unique', 'step:job', n`;

  it.each<[string, string, string, (session: Session) => Promise<unknown>]>([
    ["a run's status", 'cyclone_workflow_runs', runs, (session) => readStatus(session, [id])],
    [
      "a run's child",
      'cyclone_workflow_runs',
      runs,
      (session) => tellChildren(session, [id], { type: 'pause' }),
    ],
    ['a run to lock', 'cyclone_workflow_runs', runs, (session) => lockRuns(session, [id, LOWEST_ID], 'wait')],
    ["a run's message", 'cyclone_inbox', messages, (session) => takeMessages(session, [id])],
    ["a run's key", 'cyclone_keys', keys, (session) => uniqueKeysOf(session, [id])],
    ['the next delay', 'cyclone_live_steps', delayed, (session) => survey(session, [WAIT_DUE])],
    [
      'the next check',
      'cyclone_gate_checks',
      'SELECT now(), ARRAY[n::text]',
      (session) => survey(session, [GATES_DUE]),
    ],
  ])('%s is found without walking an index', async (_, table, rows, read) => {
    const { db, engine } = await bootApp();
    await db.query(`ALTER TABLE ${table} SET (autovacuum_enabled = false); ANALYZE ${table}, cyclone_inbox`);
    const fetchedBy = (): Promise<number> =>
      engine.runtime.db.transaction(async (session) => {
        const before = await blocks(session, `${db.schema}.${table}`);
        await read(session);
        return (await blocks(session, `${db.schema}.${table}`)) - before;
      });
    await fetchedBy();
    await db.query(`INSERT INTO ${table} ${rows} FROM generate_series(1, 30000) n`);
    // This allows for planning, which fetches up to 25 blocks and behind a pooler happens each time.
    expect(await fetchedBy()).toBeLessThan(40);
  });

  // One run in 6,000 has failed, and the ids are random, so a walk by id passes most of the table.
  const HISTORY = {
    cyclone_finished_steps: `(run_id, node, item, finished_at, state, kind)
      SELECT gen_random_uuid(), 0, -1, now(), CASE WHEN n % 6000 = 0 THEN 'discarded' ELSE 'completed' END, 'work'`,
    cyclone_workflow_runs: `(id, revision, created_at, finished_at, state, workflow, definition, marks)
      SELECT gen_random_uuid(), 1, now(), now(), CASE WHEN n % 6000 = 0 THEN 'failed' ELSE 'completed' END, 'work', 'hash', 'c'`,
  };
  const range = { after: LOWEST_ID, before: 'ffffffff-ffff-ffff-ffff-ffffffffffff' };

  it.each(Object.entries(HISTORY))('%s is listed, counted and purged by stream', async (table, rows) => {
    const { db, engine } = await bootApp();
    await db.query(`ALTER TABLE ${table} SET (autovacuum_enabled = false); ANALYZE ${table}`);
    const failed = {
      jobs: table === 'cyclone_finished_steps',
      state: 'failed',
      name: 'work',
      oldest: id,
    } as const;
    const step = { ...range, finishedBy: Date.now() + 3_600_000, features: [], dryRun: false };
    const reads: Record<string, (session: Session) => Promise<unknown>> = {
      rare: (session) => listRuns(session, { ...range, states: ['failed'] }, 5),
      common: (session) => listRuns(session, { ...range, states: ['completed'] }, 5),
      roots: (session) =>
        listRuns(session, { ...range, states: ['completed'], parentId: null, name: 'work' }, 5),
      ids: (session) => listRuns(session, { ...range, states: ['completed'], ids: [id] }, 5),
      children: (session) => listRuns(session, { ...range, states: ['completed'], parentId: id }, 5),
      count: (session) => countRuns(session, { ...range, states: ['failed'] }),
      streams: (session) => finishedStreams(session, ['completed', 'failed']),
      purge: (session) => purgeRoots(session, failed, step),
      unexpired: (session) =>
        purgeRoots(
          session,
          { ...failed, state: 'completed' },
          { ...step, before: '0004' + LOWEST_ID.slice(4) },
        ),
    };
    const costly = () =>
      engine.runtime.db.transaction(async (session) => {
        await session.query(raw('SAVEPOINT unpurged'));
        const fetched: [string, number][] = [];
        for (const [name, read] of Object.entries(reads)) {
          const before = await blocks(session, `${db.schema}.${table}`);
          await read(session);
          fetched.push([name, (await blocks(session, `${db.schema}.${table}`)) - before]);
        }
        await session.query(raw('ROLLBACK TO unpurged'));
        return fetched.filter(([, count]) => count > 100);
      });
    await costly();
    await db.query(`INSERT INTO ${table} ${rows} FROM generate_series(1, 30000) n`);
    expect(await costly()).toEqual([]);
    // Planned afresh, the table has its true size but still seems to hold no rows.
    await db.query(`ALTER TABLE ${table} SET (autovacuum_enabled = false)`);
    expect(await costly()).toEqual([]);
    await db.query(`ANALYZE ${table}`);
    expect(await costly()).toEqual([]);
  });
});

describeOnServer('among many live steps in every state', () => {
  const GATE = 'concurrency:job\n';
  const lessee = { workerId: 1, quick: true, timed: false };
  const stream = { kind: 'job', queue: 'default', suspect: false, priority: 0, position: 0 };
  const steps = (count: number, state: string, worker = 'NULL') => `
    INSERT INTO cyclone_live_steps (run_id, node, item, route, position, lease_generation, created_at, run_at, priority,
      state, kind, queue, worker_id, listed_worker_id, gate, concurrency_gate)
    SELECT gen_random_uuid(), 0, -1, ${render(routeOf('v'), '').text}, n, 1, now(), now() + interval '1 day', 0,
      '${state}', kind, queue, ${worker}, ${state === 'running' ? worker : 'NULL'},
      ${state === 'pending' ? `'${GATE}'` : 'NULL'}, ${worker === '1' ? `'${GATE}'` : 'NULL'}
    FROM (VALUES ('job', 'default')) v (kind, queue), generate_series(1, ${count}) n;`;

  const operations: Record<string, (session: Session) => Promise<unknown>> = {
    poll: (session) => survey(session, [RECOVERY_DUE]),
    claim: (session) => claimSteps(session, lessee, [{ ...stream, worstPriority: 0, count: 2 }]),
    list: async (session) => listLeases(session, (await leasesOf(session, 1)).slice(-1)),
    sweep: (session) => listOrphans(session, false),
    orphans: (session) => orphanedSteps(session, 2),
    lines: (session) => readLines(session, [GATE]),
    heir: async (session) => {
      const [step] = await leasesOf(session, 1);
      const outcome = { state: 'completed', attempted: true } as const;
      const ended = [{ step: step!, outcome, bequest: { prefix: GATE, limit: 1 } }];
      const { heirs } = await commit(session, { ended, lessee: { ...lessee, quick: false } });
      expect(heirs).toHaveLength(1);
    },
  };

  it.each([
    ['no steps', ''],
    ['only leases in place', steps(300, 'available', '2')],
    ['only parked steps', steps(300, 'pending')],
  ])('no index is walked with statistics that saw %s', async (_, seen) => {
    const { db, engine } = await bootApp();
    await db.query(`ALTER TABLE cyclone_live_steps SET (autovacuum_enabled = false); ${seen}
      ANALYZE cyclone_live_steps; DELETE FROM cyclone_live_steps;
      INSERT INTO cyclone_workers (expires_at, expired, max_reclaims, schema_version, tag, host, pid, kinds, features, workflows)
      VALUES (now(), true, 5, 1, '', '', 1, '{}', '{}', '{}')`);
    await db.query(steps(1, 'running', '1') + steps(2, 'pending'));
    const costly = () =>
      engine.runtime.db.transaction(async (session) => {
        const fetched: [string, number][] = [];
        await session.query(raw('SAVEPOINT untouched'));
        for (const [name, operate] of Object.entries(operations)) {
          const before = await blocks(session, `${db.schema}.cyclone_live_steps`);
          await operate(session);
          fetched.push([name, (await blocks(session, `${db.schema}.cyclone_live_steps`)) - before]);
        }
        await session.query(raw('ROLLBACK TO untouched'));
        return fetched.filter(([, count]) => count > 120);
      });
    await costly();
    await db.query(
      ['available', 'pending', 'scheduled'].map((state) => steps(6000, state)).join('') +
        steps(6000, 'running', '3'),
    );
    expect(await costly()).toEqual([]);
    // Planned afresh, the table has its true size and the same statistics.
    await db.query('ALTER TABLE cyclone_live_steps SET (autovacuum_enabled = false)');
    expect(await costly()).toEqual([]);
  });
});
