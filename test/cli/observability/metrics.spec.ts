import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { defineStep } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { freePort } from '../../support/free-port.js';
import { gate, until } from '../../support/until.js';

let port: number;
let recipe: typeof import('./prometheus.recipe.js');

beforeAll(async () => {
  port = await freePort();
  vi.stubEnv('METRICS_HOST', '127.0.0.1');
  vi.stubEnv('METRICS_PORT', String(port));
  recipe = await import('./prometheus.recipe.js');
});

afterAll(() => recipe.meterProvider.shutdown());

/** Scrapes, and gives the value of the series with this name and these labels. */
async function scrape(name: string, labels: Record<string, string>): Promise<number | undefined> {
  const page = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  const pairs = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  const line = page
    .split('\n')
    .find((line) => line.startsWith(`${name}{`) && pairs.every((pair) => line.includes(pair)));
  return line === undefined ? undefined : Number(line.split(' ').at(-1));
}

describe('the Prometheus recipe', () => {
  it('counts outcomes, and times handlers', async () => {
    const flaky = handler(
      'flaky',
      (_, { attempt }) => (attempt === 1 ? Promise.reject(new Error('no')) : 1),
      {
        retry: { delay: 1 },
      },
    );
    const { cyclone } = await bootApp({ providers: [flaky] });
    await (await cyclone.enqueue('flaky')).result();
    await until(() => scrape('cyclone_run_outcomes_total', { name: 'flaky', outcome: 'completed' }));
    expect(await scrape('cyclone_step_outcomes_total', { kind: 'flaky', outcome: 'failed' })).toBe(1);
    expect(await scrape('cyclone_step_outcomes_total', { kind: 'flaky', outcome: 'completed' })).toBe(1);
    expect(await scrape('cyclone_step_duration_count', { kind: 'flaky', queue: 'default' })).toBe(2);
  });

  it.each([
    ['plain', {}],
    ['limited', { concurrency: { limit: 1 } }],
  ])('measures the wait of a %s step from when it was due', async (kind, options) => {
    const providers = [handler(kind, () => {}, options)];
    const { cyclone, engine } = await bootApp({ providers, worker: { autoStart: false } });
    const run = await cyclone.enqueue(kind, null, { delay: '1h' });
    await engine.advanceClock(3_600_000 + 600_000);
    await cyclone.start();
    await run.result();
    expect(await scrape('cyclone_step_wait_bucket', { kind, le: '300' })).toBe(0);
    expect(await scrape('cyclone_step_wait_bucket', { kind, le: '900' })).toBe(1);
  });

  it('shows depth and unserved work from a producer, and zeros once the queue is gone', async () => {
    const { cyclone, engine } = await bootApp();
    const queue = 'forgotten';
    await cyclone.enqueueMany(defineStep<number>('orphan'), [1, 2], { queue });
    await engine.advanceClock(600_000);
    expect(await scrape('cyclone_queue_depth', { queue, state: 'available' })).toBe(2);
    expect(await scrape('cyclone_queue_unserved', { queue })).toBe(2);
    expect(await scrape('cyclone_queue_oldest_wait', { queue })).toBeGreaterThan(599);

    await cyclone.runs.cancel({ name: 'orphan' });
    expect(await scrape('cyclone_queue_unserved', { queue })).toBe(0);
    expect((await scrape('cyclone_queue_depth', { queue, state: 'available' })) ?? 0).toBe(0);
  });
});

describeOnServer('the Prometheus recipe, when a lease is lost', () => {
  it('counts the reclaim', async () => {
    const started = gate();
    let calls = 0;
    const stuck = handler('stuck', () => (calls++ === 0 ? (started.open(), new Promise(() => {})) : 1));
    const { cyclone, db } = await bootApp({ providers: [stuck], worker: { lease: '1s' } });
    const run = await cyclone.enqueue('stuck');
    await started.opened;
    await db.query('UPDATE cyclone_workers SET expired = true');
    await run.result();
    expect(await scrape('cyclone_step_reclaims_total', { kind: 'stuck' })).toBeGreaterThanOrEqual(1);
  });
});
