import type { EngineName } from '../engine.js';
import type { Work } from '../work.js';

/** How a workload is driven, and so what its figure means. */
export type Method =
  /** Callers store jobs, and no worker runs. */
  | { type: 'produce'; callers: number; batch?: number; inTransaction?: boolean }
  /** A worker starts on a filled queue. With `processes`, that many do, each in a process of its own. */
  /** With `watched`, the dashboard's overview is open from before the queue is filled. */
  | { type: 'drain'; processes?: number; clutter?: Clutter; watched?: boolean }
  /** Callers submit runs while a worker runs them. */
  /** With `wave`, only that many runs are under way at a time. */
  | { type: 'flow'; callers: number; wave?: number }
  /** One run at a time on an idle worker, from the call to the start of its last handler. */
  | { type: 'latency' }
  /** What a worker with nothing to do costs. */
  | { type: 'footprint'; of: keyof Footprint }
  /** One request to the dashboard's API. */
  | { type: 'route'; path: string }
  /** One run of the CLI. */
  | { type: 'command'; line: string };

/** What else is in the database during a drain. */
export type Clutter = { type: 'finished' | 'delayed' | 'unserved'; jobs: number } | { type: 'snapshot' };

export interface Footprint {
  bootMs: number;
  statementsPerSecond: number;
  megabytes: number;
}

/** Cyclone should be `times` as good as the baseline. */
type Target =
  | { times: number; of: 'best peer' | EngineName }
  | { times: number; ofWorkload: string }
  | { atMost: number };

export interface Workload {
  name: string;
  title: string;
  /** Rates count runs, except for `items/s` and `steps/s`, which count the nodes of each. */
  unit: 'calls/s' | 'jobs/s' | 'runs/s' | 'items/s' | 'steps/s' | 'ms' | 'MB' | 'statements/s';
  method: Method;
  work?: Work;
  /** It runs in the database of operators/crowd.ts, which all such workloads share, and not in an empty one. */
  crowded?: boolean;
  /** Added to every round trip between the engine and its database. */
  delayMs?: number;
  /** The engines that take part, each with the jobs or runs that keep it busy for a second or two. */
  sizes: Partial<Record<EngineName, number>>;
  target?: Target;
}
