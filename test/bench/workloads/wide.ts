import type { Work } from '../work.js';
import type { Clutter, Footprint, Workload } from './workload.js';

const DRAIN = { unit: 'jobs/s', method: { type: 'drain' } } as const;

const slowHandlers = [1, 20, 200].flatMap((handlerMs) =>
  [10, 100, 1000].map((concurrency): Workload => {
    const jobs = Math.min(200_000, (concurrency * 3000) / handlerMs);
    return {
      ...DRAIN,
      name: `handlers-${handlerMs}ms-${concurrency}`,
      title: `handlers of ${handlerMs} ms, concurrency ${concurrency}`,
      work: { handlerMs, concurrency },
      sizes: { cyclone: jobs, ideal: jobs },
      target: { times: 0.9, of: 'ideal' },
    };
  }),
);

function besidePeers(name: string, title: string, work: Work, jobs: number): Workload {
  const sizes = { cyclone: jobs, 'graphile-worker': jobs, 'pg-boss': jobs };
  return { ...DRAIN, name, title, work, sizes, target: { times: 1.5, of: 'best peer' } };
}

function cluttered(name: string, title: string, clutter: Clutter): Workload {
  const method = { type: 'drain', clutter } as const;
  return {
    ...DRAIN,
    name,
    title,
    method,
    sizes: { cyclone: 280_000 },
    target: { times: 0.8, ofWorkload: 'drain' },
  };
}

const graphs = (['wide', 'deep'] as const).flatMap((shape) =>
  [20, 2000].map((nodes): Workload => ({
    name: `${shape}-${nodes}`,
    title: `a ${shape} graph of ${nodes} nodes, 64 runs at a time`,
    unit: 'steps/s',
    // Else the small graph would have a hundred times as many runs to fill its batches from.
    method: { type: 'flow', callers: 64, wave: 64 },
    work: { graph: { shape, nodes } },
    sizes: { cyclone: 128_000 / nodes },
    target: nodes > 20 ? { times: 0.5, ofWorkload: `${shape}-20` } : undefined,
  })),
);

function footprint(
  name: string,
  title: string,
  of: keyof Footprint,
  unit: Workload['unit'],
  atMost: number,
): Workload {
  return { name, title, unit, method: { type: 'footprint', of }, sizes: { cyclone: 1 }, target: { atMost } };
}

/** Work as users have it: slow, large, mixed, failing, far from its database, or in a crowded one. */
export const wide: Workload[] = [
  ...slowHandlers,
  {
    ...DRAIN,
    name: 'sharing',
    title: 'handlers of 200 ms, shared by 4 workers',
    // A worker that hoards leaves the others idle at the end, which shows in so short a queue.
    method: { type: 'drain', processes: 4 },
    work: { handlerMs: 200, concurrency: 10 },
    sizes: { cyclone: 600, ideal: 600 },
    target: { times: 0.9, of: 'ideal' },
  },
  besidePeers('mixed', '200 kinds over 10 queues, mixed priorities', { mixed: true }, 150_000),
  besidePeers('payload-10kb', 'payloads of 10 KB', { payloadBytes: 10_000 }, 50_000),
  besidePeers('payload-1mb', 'payloads of 1 MB', { payloadBytes: 1_000_000 }, 600),
  besidePeers('schemas', 'inputs parsed by zod', { validated: true }, 150_000),
  besidePeers('failures', 'one job in ten fails', { failEvery: 10 }, 150_000),
  cluttered('history', 'beside 10 million finished steps', { type: 'finished', jobs: 10_000_000 }),
  cluttered('delayed', 'beside 1 million delayed steps', { type: 'delayed', jobs: 1_000_000 }),
  cluttered('unserved', 'beside 1 million steps of an unserved kind', { type: 'unserved', jobs: 1_000_000 }),
  cluttered('old-snapshot', 'with an old snapshot held open', { type: 'snapshot' }),
  ...graphs,
  {
    ...besidePeers('far-drain', 'drain, 2 ms from the database', {}, 100_000),
    delayMs: 2,
    target: { times: 1, of: 'best peer' },
  },
  {
    name: 'far-chain',
    title: 'chain, 2 ms from the database',
    unit: 'runs/s',
    method: { type: 'flow', callers: 64 },
    work: { graph: { shape: 'deep', nodes: 5 } },
    delayMs: 2,
    sizes: { cyclone: 10_000, 'graphile-worker': 700, 'pg-boss': 2500 },
    target: { times: 1, of: 'best peer' },
  },
  {
    ...besidePeers('eight-workers', '8 worker processes on one queue', {}, 250_000),
    method: { type: 'drain', processes: 8 },
    target: { times: 0.5, ofWorkload: 'drain' },
  },
  footprint('idle-statements', 'an idle worker: statements', 'statementsPerSecond', 'statements/s', 3),
  footprint('idle-memory', 'an idle worker: resident memory', 'megabytes', 'MB', 120),
  footprint('boot', "added to a Nest app's boot, from the built package", 'bootMs', 'ms', 100),
];
