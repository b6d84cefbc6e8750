import { describe, expect, it } from 'vitest';
import { JobSubmission } from '../../../lib/runtime/submission.js';
import { toAddress } from '../../../lib/store/addresses.js';
import { commit } from '../../../lib/store/commit.js';
import { bootApp } from '../../support/app.js';
import { range } from '../../support/runs.js';

describe('steps of several streams in one write', () => {
  it('lie together by stream, but keep their order in positions and addresses', async () => {
    const { db, engine } = await bootApp({ worker: false });
    const { runtime } = engine;
    const jobs = range(24).map((n) => {
      const job = { kind: `kind${n % 3}`, routing: { queue: 'default', priority: 0 } };
      return Object.assign(new JobSubmission(runtime, job, String(n), null, {}), {
        workerId: n % 2 === 0 ? 1 : undefined,
      });
    });

    const { addresses } = await commit(runtime.db, { created: jobs });

    const stored = await db.query('SELECT ctid, input, kind FROM cyclone_live_steps ORDER BY position');
    expect(stored.map(({ input }) => Number(input))).toEqual(range(24));
    expect(addresses).toEqual(stored.filter((_, n) => n % 2 === 0).map(({ ctid }) => toAddress(ctid)));
    const kinds = stored.toSorted((a, b) => toAddress(a.ctid) - toAddress(b.ctid)).map(({ kind }) => kind);
    expect(kinds.filter((kind, index) => kind !== kinds[index - 1])).toHaveLength(3);
  });
});
