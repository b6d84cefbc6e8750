// oxlint-disable-next-line no-restricted-imports -- a type only, so nothing is loaded
import type { EntityManager } from 'typeorm';
import type { Duration } from '../values/duration.js';

/** Writes to the app's log, naming the step and its run. */
export interface StepLogger {
  log(message: string): void;
  warn(message: string): void;
  error(message: string): void;
  debug(message: string): void;
}

/** What `ctx.snooze` and `ctx.again` return: an instruction to the worker in place of an output. */
export class Directive {
  constructor(
    readonly type: 'snooze' | 'again',
    /** In milliseconds. */
    readonly delay: number,
    readonly input?: unknown,
  ) {}
}

/**
 * A handler's second argument. `snooze` and `again` are typed `never`, so that any handler can return them.
 *
 * @example
 * async poll(input: { id: string }, ctx: StepContext): Promise<Report> {
 *   const report = await this.reports.find(input.id, { signal: ctx.signal });
 *   return report ?? ctx.snooze('1m');
 * }
 */
export interface StepContext<I = unknown> {
  readonly runId: string;
  /** The same for every attempt: use it as an idempotency key. */
  readonly stepId: string;
  /** `null` outside a workflow. */
  readonly nodeId: string | null;
  /** The index of this item in a `forEach`, or `null`. */
  readonly item: number | null;
  readonly kind: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborted on timeout, cancel, shutdown or a lost lease. */
  readonly signal: AbortSignal;
  readonly logger: StepLogger;
  readonly metadata: Record<string, unknown>;
  /** The slot, if a schedule started the run. */
  readonly scheduledFor: Date | undefined;
  /** In a `transactional` step: its writes commit with the step's completion, or not at all. */
  readonly manager: EntityManager;
  /** Reports progress to those who watch the run. */
  progress(this: void, value: unknown): void;
  /** Return this to run again later with the same input. It uses no attempt. */
  snooze(this: void, duration: Duration): never;
  /** Return this to run again with a new input and fresh attempts. */
  again(this: void, input: I, options?: { readonly delay?: Duration }): never;
}
