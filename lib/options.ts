import type { PoolConfig } from 'pg';
import type { StepContext } from './graph/step-context.js';
import type { StepOptions, StepTarget } from './graph/step.js';
import type { EmbeddedDatabase } from './store/connection/embedded-database.js';
import type { Duration } from './values/duration.js';

export interface EngineLogger {
  log(message: string): void;
  warn(message: string): void;
  error(message: string): void;
  debug(message: string): void;
}

/** Carries a value from the call that makes a run to every handler of that run and of its children. */
export interface Propagator {
  readonly name: string;
  /** Undefined stores nothing. */
  capture(): unknown;
  /** In place of `capture`, for a schedule's run, which has no caller. */
  begin?(): unknown;
  /** Called around every attempt, with undefined where nothing was captured. */
  restore<T>(value: unknown, run: () => T, context: StepContext): T;
}

export interface WorkerOptions {
  /** Handlers that run at once, over all queues that have no concurrency of their own. Default 10. */
  concurrency?: number;
  /** The queues to serve; omitted, every queue. A queue with a `concurrency` has that many slots to itself. */
  queues?: Record<string, { concurrency?: number }>;
  /** How long a silent worker keeps its steps. Default '30s'. */
  lease?: Duration;
  /** How often a step may be taken back from a dead worker before it is discarded. Default 5. */
  maxReclaims?: number;
  /** How long a shutdown waits for running handlers before it hands their steps back. Default '25s'. */
  shutdownTimeout?: Duration;
  /** False leaves starting to `cyclone.start()`. */
  autoStart?: boolean;
}

/** How long finished runs are kept. Each is a duration or 'forever'. */
export interface RetentionOptions {
  completed?: Duration;
  cancelled?: Duration;
  failed?: Duration;
  idempotencyKeys?: Duration;
}

export interface EngineOptions {
  database: string | PoolConfig | EmbeddedDatabase;
  /** A direct connection for wake-ups, when `database` goes through a transaction-mode pooler. */
  listenDatabase?: string | PoolConfig;
  /** Default: the connection's current schema. */
  schema?: string;
  /** False only verifies that the schema fits this build. */
  migrate?: boolean;
  /** False makes a producer that runs nothing. */
  worker?: WorkerOptions | false;
  retention?: RetentionOptions;
  /** Options by kind, laid over those in the code. */
  steps?: Record<string, StepOptions>;
  /** Steps that a producer enqueues by name. */
  declare?: readonly StepTarget[];
  /** Default 16 MiB. */
  maxPayloadBytes?: number;
  /** A label for this build, such as a commit, shown with its workers. */
  build?: string;
  logger: EngineLogger;
  propagators?: readonly Propagator[];
  /** Gives the `tx` for calls that pass none. A call opts out with `tx: null`. */
  ambientTransaction?: () => unknown;
}
