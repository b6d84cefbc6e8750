import { types } from 'node:util';
import { readPeriod, readRouting } from '../graph/step-settings.js';
import type { Placement } from '../runtime/submission.js';
import type { Transaction } from '../store/connection/user-transaction.js';
import { toMilliseconds, type Duration } from '../values/duration.js';
import { InvalidArgumentError } from '../values/errors.js';
import { checkOptions } from '../values/limits.js';
import type { KeyOptions } from './key-options.js';

export interface TransactionOption {
  /** Makes the call part of this transaction. `null` opts out of an ambient one. */
  readonly tx?: Transaction | null;
}

/**
 * The options of `enqueue`, `submit` and their bulk forms.
 *
 * @example
 * await cyclone.enqueue(SendMail, mail, { delay: '5m', priority: -1, tx: manager });
 */
export interface CallOptions<Input = unknown> extends TransactionOption, KeyOptions<Input> {
  readonly delay?: Duration;
  readonly runAt?: Date;
  /** A time, or a duration from the run's start, after which it fails. */
  readonly deadline?: Duration | Date;
  readonly queue?: string;
  /** A lower number goes first. */
  readonly priority?: number;
  /** Every handler of the run gets it as `ctx.metadata`. */
  readonly metadata?: Record<string, unknown>;
}

const CALL_OPTIONS = [
  'tx',
  'delay',
  'runAt',
  'deadline',
  'queue',
  'priority',
  'metadata',
  'uniqueKey',
  'idempotencyKey',
  'debounce',
  'sequenceKey',
];

export function checkCallOptions(options: CallOptions<never>): void {
  checkOptions(options, CALL_OPTIONS, 'options');
}

export function readPlacement(options: CallOptions<never>, now: number): Placement {
  const { debounce, runAt, deadline, queue, priority } = options;
  const delay = debounce ? readPeriod(debounce.wait, 'debounce.wait') : options.delay;
  if (delay !== undefined && runAt !== undefined)
    throw new InvalidArgumentError('Give delay or runAt, not both.');
  const start = runAt === undefined ? now + toMilliseconds(delay ?? 0, 'delay') : timeOf(runAt, 'runAt');
  const isSpan = typeof deadline === 'number' || typeof deadline === 'string';
  return {
    routing: queue === undefined && priority === undefined ? undefined : readRouting(options),
    startAt: start > now ? Math.ceil(start) : undefined,
    deadlineAt: isSpan
      ? Math.ceil(Math.max(start, now) + readPeriod(deadline, 'deadline'))
      : deadline && timeOf(deadline, 'deadline'),
  };
}

function timeOf(date: unknown, label: string): number {
  const time = types.isDate(date) ? date.getTime() : NaN;
  if (time >= 0) return time;
  throw new InvalidArgumentError(`${label} must be a valid Date, in 1970 or later.`);
}
