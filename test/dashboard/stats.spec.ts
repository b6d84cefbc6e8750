import { describe, expect, it } from 'vitest';
import { NonRetryableError, type ThroughputPoint } from '../../src/index.js';
import { bootApp, handler } from '../support/app.js';
import { until } from '../support/until.js';

function total(points: ThroughputPoint[]) {
  const sum = (key: 'completed' | 'retried' | 'discarded') => points.reduce((n, point) => n + point[key], 0);
  return { completed: sum('completed'), retried: sum('retried'), discarded: sum('discarded') };
}

const providers = [
  handler('fine', () => {}),
  handler(
    'flaky',
    (_, ctx) => {
      if (ctx.attempt === 1) throw new Error('Not yet');
      throw new NonRetryableError('Never');
    },
    { queue: 'mail', retry: { delay: 1 } },
  ),
];

describe('throughput', () => {
  it('counts each outcome once, by queue, across workers that drain', async () => {
    const first = await bootApp({ providers });
    const second = await bootApp({ providers, db: first.db });
    const runs = [
      ...(await first.cyclone.enqueueMany('fine', Array.from({ length: 40 }))),
      await second.cyclone.enqueue('flaky'),
    ];
    await Promise.all(runs.map((run) => run.finished()));
    await Promise.all([first.cyclone.drain(), second.cyclone.drain()]);

    const { stats } = first.cyclone;
    const points = await stats.throughput();
    expect(points).toHaveLength(60);
    expect(total(points)).toEqual({ completed: 40, retried: 1, discarded: 1 });
    expect(total(await stats.throughput({ last: '7d', every: '3h', queue: 'mail' }))).toEqual({
      completed: 0,
      retried: 1,
      discarded: 1,
    });
  });

  it('is written while the worker runs, and forgets what is over 8 days old', async () => {
    const { cyclone, db } = await bootApp({ providers });
    await db.query(`INSERT INTO cyclone_throughput VALUES (now() - interval '9 days', 5, 0, 0, 'old')`);
    await cyclone.enqueue('fine');
    await until(async () => total(await cyclone.stats.throughput()).completed === 1);
    expect(await db.query('SELECT queue FROM cyclone_throughput')).toEqual([{ queue: 'default' }]);
  });

  it('refuses intervals that it does not keep', async () => {
    const { cyclone } = await bootApp();
    await expect(cyclone.stats.throughput({ last: '9d' })).rejects.toThrow('at most');
    await expect(cyclone.stats.throughput({ every: '90s' })).rejects.toThrow('whole minutes');
  });
});
