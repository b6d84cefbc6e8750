import { isFinal } from '../../run/run.js';
import { BATCH_ROWS } from '../../runtime/batcher.js';
import type { Runtime } from '../../runtime/runtime.js';
import { readStatus, type RunStatus } from '../../store/runs/read-status.js';
import { MAX_TIMER, toMilliseconds, type Duration } from '../../values/duration.js';
import { ResultTimeoutError, RunNotFoundError } from '../../values/errors.js';
import { checkOptions } from '../../values/limits.js';
import { RunPoller } from './run-poller.js';

export interface WaitOptions {
  /** Gives up with ResultTimeoutError. The run goes on. */
  readonly timeout?: Duration;
  readonly signal?: AbortSignal;
}

interface Waiter {
  resolve(status: RunStatus): void;
  reject(error: unknown): void;
}

/** Wakes everyone who awaits the end of a run, with one loop and one read for any number of them. */
export class RunWaiters {
  readonly #poller: RunPoller<Waiter>;

  constructor(private readonly runtime: Runtime) {
    this.#poller = new RunPoller(runtime, {
      activity: 'Awaiting results',
      interval: 500,
      restFactor: 4,
      batch: BATCH_ROWS,
      hurriedByUnnamed: true,
      check: (ids) => this.#check(ids),
    });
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
        this.#poller.remove(id, waiter);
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
      if (visible) void visible.then(() => settled || this.#poller.add(id, waiter, 'now'));
      else this.#poller.add(id, waiter, 'now');
    });
  }

  close(): void {
    this.#poller.close();
  }

  async #check(ids: readonly string[]): Promise<void> {
    const statuses = new Map((await readStatus(this.runtime.db, ids)).map((status) => [status.id, status]));
    for (const id of ids) {
      const status = statuses.get(id);
      if (status && !isFinal(status.state)) continue;
      for (const waiter of this.#poller.listenersOf(id)) {
        if (status) waiter.resolve(status);
        else waiter.reject(new RunNotFoundError(id));
      }
    }
  }
}
