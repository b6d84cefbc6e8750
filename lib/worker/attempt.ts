import { Directive, type StepContext, type StepLogger } from '../graph/step-context.js';
import { NO_ITEM, stepIdOf } from '../run/run.js';
import type { Log } from '../runtime/log.js';
import { decodeContext, type RunContext } from '../runtime/run-context.js';
import { toMilliseconds } from '../values/duration.js';
import { TransactionError } from '../values/errors.js';
import { encode, type Json } from '../values/payload.js';
import type { HeldStep } from './capacity.js';
import { NO_PLACE, type Member } from './roster.js';

const MAX_PROGRESS_BYTES = 64 * 1024;

export interface AttemptServices {
  readonly log: Log;
  reportProgress(step: HeldStep, value: Json): void;
}

/** One run of a handler. All that is costly is made on first use, since most handlers use none of it. */
export class Attempt implements Member {
  place = NO_PLACE;
  readonly context: StepContext;
  readonly timeout: number;
  abortReason?: Error;
  manager?: StepContext['manager'];
  /** What `ctx.snooze` or `ctx.again` last gave the handler to return. */
  directive?: Directive;
  #controller?: AbortController;
  #runContext?: RunContext;
  #onAbort?: (reason: Error) => void;

  constructor(
    readonly step: HeldStep,
    /** By `performance.now()`. */
    readonly startedAt: number,
    services: AttemptServices,
  ) {
    const timeout = step.overrides?.timeout ?? step.pace.served.settings.timeout;
    this.timeout = timeout === 'none' ? Infinity : timeout;
    this.context = new Proxy(new Context(this, services), SPREADABLE);
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.abortReason) this.#controller.abort(this.abortReason);
    return this.#controller.signal;
  }

  get runContext(): RunContext {
    return (this.#runContext ??= decodeContext(this.step.context));
  }

  abort(reason: Error): void {
    this.abortReason ??= reason;
    this.#controller?.abort(this.abortReason);
    this.#onAbort?.(this.abortReason);
  }

  throwIfAborted(): void {
    if (this.abortReason) throw this.abortReason;
  }

  /** Rejects as soon as the attempt is aborted, whatever `work` is still doing. */
  unlessAborted(work: () => unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#onAbort = reject;
      Promise.resolve(work()).then(resolve, reject);
    });
  }
}

const LAZY_MEMBERS: readonly (string | symbol)[] = [
  'stepId',
  'signal',
  'metadata',
  'scheduledFor',
  'logger',
  'progress',
  'snooze',
  'again',
];

/** Makes `{ ...ctx }` copy the getters too. Defining them on each context would cost every attempt. */
const SPREADABLE: ProxyHandler<Context> = {
  get: (context, key) => Reflect.get(context, key),
  ownKeys: (context) => [
    ...Reflect.ownKeys(context),
    ...LAZY_MEMBERS,
    ...(Context.isTransactional(context) ? ['manager'] : []),
  ],
  getOwnPropertyDescriptor: (context, key) =>
    key === 'manager' || LAZY_MEMBERS.includes(key)
      ? { enumerable: true, configurable: true, get: (): unknown => Reflect.get(context, key) }
      : Reflect.getOwnPropertyDescriptor(context, key),
};

/** What a handler sees. Its functions work when they are destructured. */
class Context implements StepContext {
  readonly runId: string;
  readonly nodeId: string | null;
  readonly item: number | null;
  readonly kind: string;
  readonly attempt: number;
  readonly #attempt: Attempt;
  readonly #services: AttemptServices;

  static isTransactional(context: Context): boolean {
    return context.#attempt.manager !== undefined;
  }

  constructor(attempt: Attempt, services: AttemptServices) {
    const { step } = attempt;
    this.runId = step.runId;
    this.nodeId = step.nodeId;
    this.item = step.item === NO_ITEM ? null : step.item;
    this.kind = step.kind;
    this.attempt = step.attempts + 1;
    this.#attempt = attempt;
    this.#services = services;
  }

  get stepId(): string {
    return stepIdOf(this.#attempt.step, this.nodeId);
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get metadata(): Record<string, unknown> {
    return (this.#attempt.runContext.metadata ??= {});
  }

  get scheduledFor(): Date | undefined {
    const { scheduledFor } = this.#attempt.runContext;
    return scheduledFor === undefined ? undefined : new Date(scheduledFor);
  }

  get logger(): StepLogger {
    const { log } = this.#services;
    const label = `[${this.kind} ${this.stepId}]`;
    return {
      log: (message) => log.log(`${label} ${message}`),
      warn: (message) => log.warn(`${label} ${message}`),
      error: (message) => log.error(`${label} ${message}`),
      debug: (message) => log.debug(`${label} ${message}`),
    };
  }

  get manager(): StepContext['manager'] {
    const { manager } = this.#attempt;
    if (manager) return manager;
    throw new TransactionError(
      `ctx.manager exists only in a transactional step. Set transactional: true on "${this.kind}".`,
    );
  }

  get progress(): StepContext['progress'] {
    return (value) =>
      this.#services.reportProgress(this.#attempt.step, encode(value, 'progress', MAX_PROGRESS_BYTES));
  }

  get snooze(): StepContext['snooze'] {
    return (duration) => this.#direct(new Directive('snooze', toMilliseconds(duration, 'snooze')));
  }

  get again(): StepContext['again'] {
    return (input, { delay = 0 } = {}) =>
      this.#direct(new Directive('again', toMilliseconds(delay, 'delay'), input));
  }

  #direct(directive: Directive): never {
    return (this.#attempt.directive = directive) as never;
  }
}
