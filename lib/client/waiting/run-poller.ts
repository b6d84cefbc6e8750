import { Loop } from '../../runtime/loop.js';
import type { News } from '../../runtime/news.js';
import type { Runtime } from '../../runtime/runtime.js';
import { ClientClosedError } from '../../values/errors.js';
import { slices } from '../../values/slices.js';

interface Listener {
  reject(error: unknown): void;
}

export interface Polling {
  /** Names the loop in the log. */
  readonly activity: string;
  /** Milliseconds between reads of every run. */
  readonly interval: number;
  /** After reading every run, it rests for at least this many times as long as that took. */
  readonly restFactor: number;
  /** Runs in one read. */
  readonly batch: number;
  /** Whether news of more ends than it could name brings the next poll forward. */
  readonly hurriedByUnnamed: boolean;
  /** Reads the runs, and answers their listeners. */
  readonly check: (ids: readonly string[]) => Promise<void>;
}

/** Reads the runs that have listeners, in one loop for any number: a run whose end it hears of at once, all in turn. */
export class RunPoller<L extends Listener> {
  readonly #listeners = new Map<string, Set<L>>();
  /** Runs to read without waiting for the next poll. */
  readonly #urgent = new Set<string>();
  readonly #loop: Loop;
  #pollAt = 0;
  #restUntil = 0;
  #closed = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly polling: Polling,
  ) {
    this.#loop = new Loop(polling.activity, runtime.log, () => this.#look());
    runtime.hints.heard.subscribe((news) => this.#hear(news));
  }

  /** How many runs are being polled. */
  get size(): number {
    return this.#listeners.size;
  }

  listenersOf(id: string): L[] {
    return [...(this.#listeners.get(id) ?? [])];
  }

  add(id: string, listener: L, when: 'now' | 'next-poll'): void {
    if (this.#closed) return listener.reject(new ClientClosedError());
    // The first run is about to be read, so a poll would add nothing.
    if (when === 'now' && this.size === 0) this.#pollAt = performance.now() + this.polling.interval;
    this.#listeners.getOrInsert(id, new Set()).add(listener);
    if (when === 'now') this.#urgent.add(id);
    this.runtime.hints.listen();
    this.#loop.wake(when === 'now' ? 0 : this.#pollAt - performance.now());
  }

  remove(id: string, listener: L): void {
    const listeners = this.#listeners.get(id);
    if (listeners?.delete(listener) && listeners.size === 0) this.#listeners.delete(id);
  }

  close(): void {
    this.#closed = true;
    void this.#loop.stop();
    for (const listeners of this.#listeners.values()) {
      for (const listener of listeners) listener.reject(new ClientClosedError());
    }
  }

  #hear({ finished, finishedMore }: News): void {
    if (this.size === 0) return;
    for (const id of finished) if (this.#listeners.has(id)) this.#urgent.add(id);
    if (this.#urgent.size > 0) this.#loop.wake();
    if (!finishedMore || !this.polling.hurriedByUnnamed) return;
    this.#pollAt = Math.min(this.#pollAt, this.#restUntil);
    this.#loop.wake(this.#pollAt - performance.now());
  }

  async #look(): Promise<number> {
    const { interval, restFactor, batch, check } = this.polling;
    const startedAt = performance.now();
    const everyone = startedAt >= this.#pollAt;
    const ids = [...(everyone ? this.#listeners.keys() : this.#urgent)];
    this.#urgent.clear();
    if (everyone) this.#pollAt = startedAt + interval;
    for (const some of slices(ids, batch)) await check(some);
    const now = performance.now();
    if (everyone) {
      this.#restUntil = now + (now - startedAt) * restFactor;
      this.#pollAt = Math.max(this.#pollAt, this.#restUntil);
    }
    return this.size === 0 ? Infinity : this.#pollAt - now;
  }
}
