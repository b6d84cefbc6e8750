import { isFinal } from '../../run/run.js';
import { BATCH_ROWS } from '../../runtime/batcher.js';
import { Loop } from '../../runtime/loop.js';
import type { News } from '../../runtime/news.js';
import type { Runtime } from '../../runtime/runtime.js';
import { readStatus, type RunStatus } from '../../store/runs/read-status.js';
import { MAX_TIMER, toMilliseconds, type Duration } from '../../values/duration.js';
import { ClientClosedError, ResultTimeoutError, RunNotFoundError } from '../../values/errors.js';
import { checkOptions } from '../../values/limits.js';
import { slices } from '../../values/slices.js';

export interface WaitOptions {
  /** Gives up with ResultTimeoutError. The run goes on. */
  readonly timeout?: Duration;
  readonly signal?: AbortSignal;
}

interface Waiter {
  resolve(status: RunStatus): void;
  reject(error: unknown): void;
}

const POLL_INTERVAL = 500;
/** Looking at every awaited run takes at most about a fifth of the time. */
const REST_FACTOR = 4;

/** Wakes everyone who awaits the end of a run, with one loop and one read for any number of them. */
export class RunWaiters {
  readonly #waiters = new Map<string, Set<Waiter>>();
  readonly #named = new Set<string>();
  readonly #loop: Loop;
  #everyoneAt = Infinity;
  #restUntil = 0;
  #closed = false;

  constructor(private readonly runtime: Runtime) {
    this.#loop = new Loop('Awaiting results', runtime.log, () => this.#look());
    runtime.hints.heard.subscribe((news) => this.#hear(news));
  }

  /** `visible` settles once the run can be seen: one made in a transaction cannot until that ends. */
  wait(id: string, options: WaitOptions, visible?: Promise<void>): Promise<RunStatus> {
    checkOptions(options, ['timeout', 'signal'], 'options');
    const { signal } = options;
    const timeout = options.timeout === undefined ? undefined : toMilliseconds(options.timeout, 'timeout');
    signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      let settled = false;
      const leave = (): void => {
        settled = true;
        clearTimeout(timer);
        signal?.removeEventListener('abort', onAbort);
        const waiters = this.#waiters.get(id);
        if (waiters?.delete(waiter) && waiters.size === 0) this.#waiters.delete(id);
      };
      const waiter: Waiter = {
        resolve: (status) => (leave(), resolve(status)),
        reject: (error) => (leave(), reject(error)),
      };
      const onAbort = (): void => waiter.reject(signal!.reason);
      const expireIn = (left: number): void => {
        const expire = (): void =>
          left > MAX_TIMER ? expireIn(left - MAX_TIMER) : waiter.reject(new ResultTimeoutError(id, timeout!));
        timer = setTimeout(expire, Math.min(left, MAX_TIMER));
      };
      if (timeout !== undefined) expireIn(timeout);
      signal?.addEventListener('abort', onAbort);
      if (visible) void visible.then(() => settled || this.#add(id, waiter));
      else this.#add(id, waiter);
    });
  }

  close(): void {
    this.#closed = true;
    void this.#loop.stop();
    for (const waiters of this.#waiters.values())
      for (const waiter of waiters) waiter.reject(new ClientClosedError());
  }

  #add(id: string, waiter: Waiter): void {
    if (this.#closed) return waiter.reject(new ClientClosedError());
    this.#waiters.set(id, (this.#waiters.get(id) ?? new Set<Waiter>()).add(waiter));
    this.#named.add(id);
    this.runtime.hints.listen();
    this.#loop.wake();
  }

  #hear({ finished, finishedMore }: News): void {
    if (this.#waiters.size === 0) return;
    for (const id of finished) if (this.#waiters.has(id)) this.#named.add(id);
    if (this.#named.size > 0) this.#loop.wake();
    if (!finishedMore) return;
    this.#everyoneAt = Math.min(this.#everyoneAt, this.#restUntil);
    this.#loop.wake(this.#everyoneAt - performance.now());
  }

  async #look(): Promise<number> {
    const startedAt = performance.now();
    const everyone = startedAt >= this.#everyoneAt;
    const ids = [...(everyone ? this.#waiters.keys() : this.#named)];
    this.#named.clear();
    if (everyone || this.#everyoneAt === Infinity) this.#everyoneAt = startedAt + POLL_INTERVAL;
    for (const batch of slices(ids, BATCH_ROWS)) await this.#check(batch);
    const now = performance.now();
    if (everyone) {
      this.#restUntil = now + (now - startedAt) * REST_FACTOR;
      this.#everyoneAt = Math.max(this.#everyoneAt, this.#restUntil);
    }
    if (this.#waiters.size === 0) this.#everyoneAt = Infinity;
    return this.#everyoneAt - now;
  }

  async #check(ids: readonly string[]): Promise<void> {
    const statuses = new Map((await readStatus(this.runtime.db, ids)).map((status) => [status.id, status]));
    for (const id of ids) {
      const status = statuses.get(id);
      if (status && !isFinal(status.state)) continue;
      for (const waiter of this.#waiters.get(id) ?? []) {
        if (status) waiter.resolve(status);
        else waiter.reject(new RunNotFoundError(id));
      }
    }
  }
}
