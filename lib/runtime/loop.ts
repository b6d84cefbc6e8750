import { MAX_TIMER } from '../values/duration.js';
import type { Log } from './log.js';

/** Milliseconds to wait after the given number of failures in a row. */
export function retryDelay(failures: number): number {
  return Math.min(50 * 2 ** failures, 2000) * (1 - Math.random() / 2);
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Resolves when `promise` settles or the time is up, and leaves no timer behind. */
export function waitAtMost(milliseconds: number, promise: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.min(milliseconds, MAX_TIMER));
    const done = (): void => {
      clearTimeout(timer);
      resolve();
    };
    promise.then(done, done);
  });
}

/**
 * Background work that runs one pass at a time and survives any error. A pass gives the milliseconds
 * until the next, or Infinity to rest until it is woken.
 */
export class Loop {
  failures = 0;
  #dueAt = Infinity;
  #timer?: NodeJS.Timeout;
  #running?: Promise<void>;
  #stopped = false;

  constructor(
    private readonly activity: string,
    private readonly log: Log,
    private readonly pass: () => Promise<number>,
  ) {}

  /** Asks for a pass within `delay` milliseconds. After a failure the loop keeps its own pace. */
  wake(delay = 0): void {
    const dueAt = performance.now() + delay;
    if (this.failures > 0 || dueAt >= this.#dueAt) return;
    this.#dueAt = dueAt;
    if (!this.#running) this.#arm();
  }

  /** Resolves after a pass that began after this call. */
  async runNow(): Promise<void> {
    await this.#running;
    await this.#run();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#running;
  }

  #arm(): void {
    clearTimeout(this.#timer);
    if (this.#stopped || this.#dueAt === Infinity) return;
    const delay = Math.ceil(this.#dueAt - performance.now());
    if (delay > 0) this.#timer = setTimeout(() => void this.#run(), Math.min(delay, MAX_TIMER));
    else process.nextTick(() => void this.#run());
  }

  #run(): Promise<void> | undefined {
    if (this.#stopped || this.#running) return this.#running;
    clearTimeout(this.#timer);
    this.#dueAt = Infinity;
    return (this.#running = this.pass()
      .then(
        (delay) => {
          this.failures = 0;
          this.#dueAt = Math.min(this.#dueAt, performance.now() + delay);
        },
        (error: unknown) => {
          if (!this.#stopped) this.log.trouble(this.activity, error);
          this.#dueAt = performance.now() + retryDelay(++this.failures);
        },
      )
      .then(() => {
        this.#running = undefined;
        this.#arm();
      }));
  }
}
