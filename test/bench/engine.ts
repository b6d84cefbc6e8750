import type pg from 'pg';
import type { Job, Work } from './work.js';

/** Each has its adapter in engines/. Only those on Postgres count as the best peer. */
export const ENGINES = {
  cyclone: { title: 'Cyclone', peer: false },
  'graphile-worker': { title: 'graphile-worker', peer: true },
  'pg-boss': { title: 'pg-boss', peer: true },
  dbos: { title: 'DBOS, queued', peer: true },
  'dbos-direct': { title: 'DBOS, direct', peer: true },
  bullmq: { title: 'BullMQ, Postgres', peer: true },
  openworkflow: { title: 'OpenWorkflow', peer: true },
  'bullmq-redis': { title: 'BullMQ, Redis', peer: false },
  unwatched: { title: 'With no page open', peer: false },
  ideal: { title: 'No engine', peer: false },
} as const;

export type EngineName = keyof typeof ENGINES;

export interface Setup {
  /** The engine's own empty database. */
  url: string;
  work: Work;
  /** Latency is being measured, so an engine whose batching waits on a timer turns it off. */
  idle: boolean;
  /** The benchmark's connections to that database. */
  sql: pg.Pool;
  /** The body of every handler. It returns no promise when it has nothing to wait for. */
  handle: (job: Job) => void | Promise<void>;
}

/** What an adapter offers. The optional parts are needed only by the workloads that name the engine. */
export interface Engine {
  /** Starts one job, or one run of the work's graph. Resolves when that is committed. */
  submit(job: Job): Promise<unknown>;
  submitMany(jobs: Job[]): Promise<unknown>;
  submitInTransaction?(job: Job, client: pg.PoolClient): Promise<unknown>;
  /** Stores jobs that will not run during the trial. */
  park?(jobs: Job[], as: 'delayed' | 'unserved'): Promise<unknown>;
  /** Whatever must precede the worker's start and is no part of a drain. */
  beforeWorker?(): Promise<unknown>;
  startWorker(): Promise<unknown>;
  /** How many jobs the database holds, before any has run. */
  stored(): Promise<number>;
  /** Whether the database shows work unfinished. Asked only once every handler has been called. */
  busy(): Promise<boolean>;
  stop(): Promise<unknown>;
}

export type OpenEngine = (setup: Setup) => Promise<Engine>;

/** The write of an application, which transactional workloads commit together with the engine's. */
export const APP_WRITE = 'INSERT INTO app_rows VALUES ($1)';

export async function countRows(sql: pg.Pool, from: string): Promise<number> {
  return Number((await sql.query(`SELECT count(*) FROM ${from}`)).rows[0].count);
}

export async function hasRows(sql: pg.Pool, from: string): Promise<boolean> {
  return (await sql.query(`SELECT FROM ${from} LIMIT 1`)).rowCount === 1;
}
