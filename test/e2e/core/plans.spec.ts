import { expect, it } from 'vitest';
import { claimSteps } from '../../../lib/store/claim-steps.js';
import { commit } from '../../../lib/store/commit.js';
import type { Session } from '../../../lib/store/session.js';
import { raw, sql } from '../../../lib/store/sql.js';
import { defineStep } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';

const ROWS = 60_000;
const BATCH = 10;

describeOnServer('with statistics taken on an empty table that has since grown', () => {
  it('a claim keeps to its limit, and it and its settlement fetch only their own rows', async () => {
    const { cyclone, db, engine } = await bootApp();
    await db.query(
      'ALTER TABLE cyclone_live_steps SET (autovacuum_enabled = false); ANALYZE cyclone_live_steps',
    );
    const stream = { kind: 'job', queue: 'default', suspect: false, priority: 0, position: 0 };
    const asks = [{ ...stream, worstPriority: 0, count: BATCH }];

    /** Blocks of the table and its indexes that this connection has fetched and not yet reported. */
    async function blocks(session: Session) {
      const table = raw(`'${db.schema}.cyclone_live_steps'::regclass`);
      const [row] = await session.query<{ blocks: number }>(sql`
        SELECT (pg_stat_get_xact_blocks_fetched(${table}) + sum(pg_stat_get_xact_blocks_fetched(indexrelid)))::int AS blocks
        FROM pg_index WHERE indrelid = ${table}`);
      return row!.blocks;
    }

    const claimAndSettle = () =>
      engine.runtime.db.transaction(async (session) => {
        const before = await blocks(session);
        const claimed = await claimSteps(session, 1, asks);
        const ended = claimed.map(({ runId }) => ({
          step: {
            ...stream,
            attempts: 0,
            runId,
            node: 0,
            item: -1,
            workerId: 1,
            generation: 1,
            nodeId: null,
          },
          outcome: { state: 'completed', attempted: true } as const,
        }));
        const { refused } = await commit(session, { ended });
        return { claimed: claimed.length, refused, blocks: (await blocks(session)) - before };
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
});
