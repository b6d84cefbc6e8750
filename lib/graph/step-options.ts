import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from '../values/duration.js';
import type { Schedules } from './schedule-options.js';

/** How often a failing step is tried, and how long it waits in between. Delays get jitter. */
export interface RetryOptions {
  /** The first attempt included. Default 20. */
  readonly attempts?: number;
  /** Before the second attempt. Default `'1s'`. */
  readonly delay?: Duration;
  /** Default `'1h'`, or `delay` if that is longer. */
  readonly maxDelay?: Duration;
  /** What each delay is multiplied by. Default 2. */
  readonly factor?: number;
}

/** How many steps may run at once, across all workers. */
export interface ConcurrencyOptions {
  readonly limit: number;
  /** A field path in the input, such as `'tenantId'`. Each value gets its own budget. */
  readonly key?: string;
  /** Steps that give one name share one budget. */
  readonly name?: string;
}

/** How many steps may start in each period, across all workers. */
export interface RateLimitOptions extends ConcurrencyOptions {
  readonly per: Duration;
}

export interface RoutingOptions {
  /** Default `'default'`. */
  readonly queue?: string;
  /** A lower number goes first. Default 0. */
  readonly priority?: number;
}

export interface AttemptOptions {
  readonly retry?: RetryOptions;
  /** For each attempt: a duration, or `'none'`. Default `'1h'`. */
  readonly timeout?: Duration;
}

/**
 * The options of a step whose input is `I`.
 *
 * @example
 * const options: StepOptions = { version: 2, timeout: '30s', retry: { attempts: 5 } };
 */
export interface StepOptions<I = unknown> extends RoutingOptions, AttemptOptions {
  /** Makes the kind `name@vN`. */
  readonly version?: number;
  /** Former kinds that this handler also serves, with their input as it is. */
  readonly aliases?: readonly string[];
  /** Checked at enqueue, and parsed before the handler. */
  readonly input?: StandardSchemaV1;
  readonly output?: StandardSchemaV1;
  /** Former kinds that this handler also serves, each with a function that converts its input. */
  readonly upgradeFrom?: Readonly<Record<string, (old: any) => I | Promise<I>>>;
  readonly concurrency?: ConcurrencyOptions;
  readonly rateLimit?: RateLimitOptions;
  /** Writes through `ctx.manager` commit with the step's completion, or not at all. */
  readonly transactional?: boolean;
  readonly schedule?: Schedules<I>;
}
