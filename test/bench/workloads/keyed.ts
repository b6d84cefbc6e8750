import type { Workload } from './workload.js';

/** Keys and transactions, beside the peers that have each feature. */
export const keyed: Workload[] = [
  {
    name: 'sequence-keys',
    title: 'sequence keys: 1,000 keys, each in order',
    unit: 'jobs/s',
    method: { type: 'drain' },
    work: { key: 'sequence' },
    sizes: { cyclone: 40_000, 'graphile-worker': 3000, 'pg-boss': 40_000 },
    target: { times: 2, of: 'pg-boss' },
  },
  {
    name: 'key-limits',
    title: 'per-key limits: 1,000 keys, 2 at a time',
    unit: 'jobs/s',
    method: { type: 'drain' },
    work: { key: 'limit' },
    sizes: { cyclone: 40_000, 'pg-boss': 40_000 },
    target: { times: 2, of: 'pg-boss' },
  },
  {
    name: 'unique-keys',
    title: 'unique keys: 64 callers',
    unit: 'calls/s',
    method: { type: 'produce', callers: 64 },
    work: { key: 'unique' },
    sizes: { cyclone: 60_000, 'graphile-worker': 4000, 'pg-boss': 4000 },
    target: { times: 2, of: 'pg-boss' },
  },
  {
    name: 'transactional-steps',
    title: 'transactional steps: pg-boss in batches of 2,000',
    unit: 'jobs/s',
    method: { type: 'drain' },
    work: { transactional: true },
    sizes: { cyclone: 20_000, 'pg-boss': 20_000 },
    target: { times: 2, of: 'pg-boss' },
  },
  {
    name: 'transactional-steps-apart',
    title: 'transactional steps: a transaction each',
    unit: 'jobs/s',
    method: { type: 'drain' },
    work: { transactional: true, apart: true },
    sizes: { cyclone: 20_000, 'pg-boss': 4000 },
    target: { times: 2, of: 'pg-boss' },
  },
  {
    name: 'transactional-enqueue',
    title: 'enqueue in a transaction: 16 callers',
    unit: 'calls/s',
    method: { type: 'produce', callers: 16, inTransaction: true },
    sizes: { cyclone: 8000, 'graphile-worker': 3000, 'pg-boss': 3000 },
    target: { times: 2, of: 'pg-boss' },
  },
];
