import type { StandardSchemaV1 } from '@standard-schema/spec';
import { type Duration, toMilliseconds } from '../values/duration.js';
import { InvalidArgumentError } from '../values/errors.js';
import { checkCount, checkFlag, checkName, checkOptions, checkPriority } from '../values/limits.js';
import { checkSchema } from '../values/schema.js';
import { show } from '../values/text.js';
import { given, ifGiven } from './declaring.js';
import type { AttemptOverrides, RetryPolicy, Routing } from './definition.js';
import { checkKind } from './kind.js';
import { checkSchedules } from './schedule-options.js';
import type {
  AttemptOptions,
  ConcurrencyOptions,
  RetryOptions,
  RoutingOptions,
  StepOptions,
} from './step-options.js';

/** A step's options with the defaults filled in, and durations in milliseconds. */
export interface StepSettings {
  readonly routing: Routing;
  readonly retry: RetryPolicy;
  /** `Infinity` for none. */
  readonly timeout: number;
  readonly transactional: boolean;
  readonly concurrency?: ConcurrencyOptions;
  readonly rateLimit?: ConcurrencyOptions & { readonly per: number };
  readonly input?: StandardSchemaV1;
  readonly output?: StandardSchemaV1;
}

const HOUR = 3_600_000;
const DEFAULT_ROUTING: Routing = { queue: 'default', priority: 0 };
const DEFAULT_RETRY: RetryPolicy = { attempts: 20, delay: 1000, maxDelay: HOUR, factor: 2 };
const BUDGET_OPTIONS = ['limit', 'key', 'name'];
const STEP_OPTIONS = [
  'version',
  'aliases',
  'input',
  'output',
  'upgradeFrom',
  'retry',
  'timeout',
  'queue',
  'priority',
  'concurrency',
  'rateLimit',
  'transactional',
  'schedule',
] satisfies (keyof StepOptions)[];

/** Checks every option, throwing `InvalidArgumentError` for a bad one, and fills in the defaults. */
export function settingsOf(options: StepOptions): StepSettings {
  checkOptions(options, STEP_OPTIONS, 'options');
  checkFormerKinds(options);
  checkSchedules(options.schedule);
  const { input, output, transactional = false } = options;
  if (input !== undefined) checkSchema(input, 'input');
  if (output !== undefined) checkSchema(output, 'output');
  const { retry, timeout = HOUR } = readAttempts(options);
  return {
    routing: { ...DEFAULT_ROUTING, ...readRouting(options) },
    retry: mergeRetry(DEFAULT_RETRY, retry),
    timeout: timeout === 'none' ? Infinity : timeout,
    transactional: checkFlag(transactional, 'transactional'),
    ...given({
      concurrency: ifGiven(options.concurrency, (budget) =>
        readBudget(budget, BUDGET_OPTIONS, 'concurrency'),
      ),
      rateLimit: ifGiven(options.rateLimit, (budget) => ({
        ...readBudget(budget, [...BUDGET_OPTIONS, 'per'], 'rateLimit'),
        per: readPeriod(budget.per, 'rateLimit.per'),
      })),
      input,
      output,
    }),
  };
}

/** Lays one set of options over another. `retry` merges by field, and `undefined` overrides nothing. */
export function mergeOptions(base: StepOptions, override: StepOptions | undefined): StepOptions {
  if (override === undefined) return base;
  checkOptions(override, STEP_OPTIONS, 'options');
  const retry = ifGiven(override.retry, (fields) => ({ ...base.retry, ...readRetry(fields) }));
  return { ...base, ...given({ ...override, retry }) };
}

/** Lays fields over a policy. A `delay` that is given is never cut short by a `maxDelay` that is not. */
export function mergeRetry(base: RetryPolicy, own: Partial<RetryPolicy> | undefined): RetryPolicy {
  return { ...base, maxDelay: Math.max(base.maxDelay, own?.delay ?? 0), ...own };
}

export function readRouting({ queue, priority }: RoutingOptions): Partial<Routing> {
  return given({
    queue: ifGiven(queue, (name) => checkName(name, 'queue')),
    priority: ifGiven(priority, checkPriority),
  });
}

export function readAttempts({ retry, timeout }: AttemptOptions): AttemptOverrides {
  return given({
    retry: ifGiven(retry, readRetry),
    timeout: ifGiven(timeout, (limit): number | 'none' =>
      limit === 'none' ? limit : readPeriod(limit, 'timeout'),
    ),
  });
}

/** Reads a duration for which zero makes no sense. */
export function readPeriod(duration: Duration, label: string): number {
  const milliseconds = toMilliseconds(duration, label);
  if (milliseconds === 0) throw new InvalidArgumentError(`${label} must be longer than zero.`);
  return milliseconds;
}

function readRetry(retry: RetryOptions): Partial<RetryPolicy> {
  checkOptions(retry, Object.keys(DEFAULT_RETRY), 'retry');
  const { factor } = retry;
  if (factor !== undefined && !(Number.isFinite(factor) && factor >= 1)) {
    throw new InvalidArgumentError(`retry.factor must be a number of 1 or more, but is ${show(factor)}.`);
  }
  return given({
    attempts: ifGiven(retry.attempts, (attempts) => checkCount(attempts, 'retry.attempts')),
    delay: ifGiven(retry.delay, (delay) => toMilliseconds(delay, 'retry.delay')),
    maxDelay: ifGiven(retry.maxDelay, (delay) => toMilliseconds(delay, 'retry.maxDelay')),
    factor,
  });
}

function readBudget(budget: ConcurrencyOptions, known: readonly string[], label: string): ConcurrencyOptions {
  checkOptions(budget, known, label);
  return {
    limit: checkCount(budget.limit, `${label}.limit`),
    ...given({
      key: ifGiven(budget.key, (key) => checkName(key, `${label}.key`)),
      name: ifGiven(budget.name, (name) => checkName(name, `${label}.name`)),
    }),
  };
}

function checkFormerKinds({ aliases = [], upgradeFrom = {} }: StepOptions): void {
  if (!Array.isArray(aliases)) {
    throw new InvalidArgumentError(`aliases must be an array of kinds, but is ${show(aliases)}.`);
  }
  if (
    typeof upgradeFrom !== 'object' ||
    !upgradeFrom ||
    Object.values(upgradeFrom).some((f) => typeof f !== 'function')
  ) {
    throw new InvalidArgumentError(
      "upgradeFrom must map kinds to functions, as in { 'fetch@v1': (old) => next }.",
    );
  }
  for (const alias of aliases) checkKind(alias, 'An alias');
  for (const kind of Object.keys(upgradeFrom)) checkKind(kind, 'A kind in upgradeFrom');
}
