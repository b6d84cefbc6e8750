import { median } from '../bench/statistics.js';
import { until } from '../support/until.js';
import { Fleet } from './fleet.js';
import type { Vitals } from './vitals.js';

const MINUTE = 60_000;
const KEPT = '30s';
const TABLE_BYTES = `
  SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname LIKE 'cyclone%'`;
const STEPS = `SELECT sum(completed + discarded) FROM cyclone_throughput`;

export type Sample = Record<'steps' | 'heap MB' | 'RSS MB' | 'tables MB' | 'p50 ms' | 'p99 ms', number>;

/** How much a figure may grow and still be flat. Latency is at the mercy of whatever else the machine does. */
const TOLERANCE = { 'heap MB': 1.1, 'RSS MB': 1.2, 'tables MB': 1.25, 'p50 ms': 1.5 };

/** Leaves out the first third, in which caches and tables fill, and compares the medians of the other two. */
export function judgeFlatness(samples: readonly Sample[]) {
  const third = Math.floor(samples.length / 3);
  return Object.entries(TOLERANCE).map(([figure, tolerance]) => {
    const values = samples.map((sample) => sample[figure as keyof Sample]);
    const [middle, last] = [median(values.slice(-2 * third, -third)), median(values.slice(-third))];
    return { figure, middle, last, flat: last <= middle * tolerance };
  });
}

/** Runs the mix at a steady rate, with short retention and no faults. Says whether all stayed flat. */
export async function soak(seed: number, duration: number, rate: number): Promise<boolean> {
  if (duration < 3 * MINUTE) throw new Error('A soak takes at least 3 minutes. Give a longer --duration.');
  const retention = { completed: KEPT, cancelled: KEPT, failed: KEPT, idempotencyKeys: KEPT };
  const options = { seed, workers: 2, producers: 1, rate, lease: 30_000, retention, vitalsEvery: MINUTE };
  const fleet = await Fleet.start(options);
  const samples: Sample[] = [];
  while (samples.length < duration / MINUTE && fleet.incidents.length === 0) {
    samples.push(await sample(fleet, samples.length));
    const figures = Object.entries(samples.at(-1)!).map(([name, value]) => `${name} ${value}`);
    console.log(`minute ${samples.length}: ${figures.join(', ')}`);
  }
  await fleet.dispose();
  const verdicts = judgeFlatness(samples);
  console.table(verdicts);
  for (const incident of fleet.incidents) console.log(incident);
  return fleet.incidents.length === 0 && verdicts.every(({ flat }) => flat);
}

async function sample(fleet: Fleet, minute: number): Promise<Sample> {
  const vitals: Vitals[] = [];
  for (const { process } of fleet.members) {
    const line = await until(() => process.lines.filter((text) => text.startsWith('vitals '))[minute], {
      timeout: 2 * MINUTE,
      message: 'a process to report',
    });
    vitals.push(JSON.parse(line.slice('vitals '.length)));
  }
  const latencies = vitals.flatMap((one) => one.latencies).sort((a, b) => a - b);
  const round = (value: number) => Math.round(value * 10) / 10;
  const total = (of: 'heap' | 'rss') => vitals.reduce((sum, one) => sum + one[of], 0);
  return {
    steps: await fleet.number(STEPS),
    'heap MB': round(total('heap') / 1e6),
    'RSS MB': round(total('rss') / 1e6),
    'tables MB': round((await fleet.number(TABLE_BYTES)) / 1e6),
    'p50 ms': round(median(latencies)),
    'p99 ms': round(latencies[Math.floor(latencies.length * 0.99)]!),
  };
}
