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
