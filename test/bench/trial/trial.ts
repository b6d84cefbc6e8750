import type { EngineName } from '../engine.js';
import type { Workload } from '../workloads/workload.js';

/** One engine on one workload, once. It reaches its process as JSON, in the first argument. */
export interface Trial {
  engine: EngineName;
  workload: Workload;
  size: number;
  /** Where the engine keeps its jobs. */
  url: string;
  /** The PostgreSQL database, with no delay in between. */
  sqlUrl: string;
  /** Which of the trial's worker processes this is, from 0. */
  worker?: number;
  /** The server has pg_stat_statements, to be reset when the clock starts. */
  profileSql?: boolean;
  /** Runnable files. */
  adapter: string;
  workerProgram: string;
}

export interface Measurement {
  value: number;
  /** Written while the clock ran. */
  walBytesPerStep?: number;
}

export function trialOfThisProcess(): Trial {
  return JSON.parse(process.argv[2]!);
}
