import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Exchange } from '../../../lib/store/connection/exchange.js';
import { READ_BYTES } from '../../../lib/store/runs/read-runs.js';
import { bootApp } from '../../support/app.js';
import { countOf } from '../../support/rows.js';
import { flow, postLargeSignals, SIGNAL_BYTES } from './helpers.js';

/** The size of the largest reply that the driver gets while `work` runs. */
async function largestRead(work: () => Promise<unknown>) {
  const row = vi.spyOn(Exchange.prototype, 'handleDataRow');
  onTestFinished(() => row.mockRestore());
  await work();
  const sizes = new Map<unknown, number>();
  row.mock.contexts.forEach((reply, index) =>
    sizes.set(reply, (sizes.get(reply) ?? 0) + row.mock.calls[index]![0].fields.join('').length),
  );
  return Math.max(...sizes.values());
}

describe('more signals than one read may hold', () => {
  it('are read a few runs at a time, from the inbox and once they are kept', async () => {
    const app = await bootApp();
    const Late = flow('late', (w) => w.waitFor('big', 'big', { after: [w.waitFor('first', 'go')] }));
    const runs = await Promise.all(Array.from({ length: 12 }, () => app.cyclone.submit(Late, null)));
    await postLargeSignals(app.db, runs, ['big']);

    const largest = await largestRead(async () => {
      expect(await app.cyclone.runs.pause({ name: 'late' })).toMatchObject({ changed: 12 });
      expect(await app.cyclone.runs.resume({ name: 'late' })).toMatchObject({ changed: 12 });
    });

    expect(largest).toBeGreaterThan(SIGNAL_BYTES);
    expect(largest).toBeLessThan(READ_BYTES);
    await runs[11]!.signal('go');
    expect(await runs[11]!.result()).toHaveLength(SIGNAL_BYTES);
  });

  it('reach one run in order, and ahead of a timeout that is due', async () => {
    const app = await bootApp();
    const Flood = flow('flood', (w) => {
      w.waitFor('early', 'early');
      return w.waitFor('last', 'last', { timeout: '1h' });
    });
    const run = await app.cyclone.submit(Flood, null);
    await postLargeSignals(app.db, [run], [...Array(11).fill('early'), 'last', 'last']);
    await app.engine.advanceClock(2 * 3_600_000);

    const largest = await largestRead(() => run.resume());

    expect(largest).toBeLessThan(READ_BYTES + SIGNAL_BYTES);
    const outputs = await app.db.query(
      `SELECT trim(output #>> '{}') AS place FROM cyclone_steps WHERE state = 'completed' ORDER BY node_id`,
    );
    expect(outputs).toEqual([{ place: '1' }, { place: '12' }]);
    expect(await countOf(app.db, 'cyclone_inbox')).toBe(0);
  });
});
