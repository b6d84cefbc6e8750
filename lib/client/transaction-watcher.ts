import { Loop } from '../runtime/loop.js';
import type { News } from '../runtime/news.js';
import type { Runtime } from '../runtime/runtime.js';
import { endedTransactions } from '../store/connection/notifications.js';

const FIRST_LOOK = 2;
const MAX_INTERVAL = 100;

interface Watched {
  readonly news: News[];
  readonly ended: Promise<void>;
  readonly resolve: () => void;
}

/**
 * Publishes the news of writes made in the app's transactions, once those commit. A NOTIFY inside them would
 * make all of the app's commits queue on one lock.
 */
export class TransactionWatcher {
  readonly #watched = new Map<string, Watched>();
  readonly #loop: Loop;
  #interval = FIRST_LOOK;

  constructor(private readonly runtime: Runtime) {
    this.#loop = new Loop('Watching transactions', runtime.log, () => this.#look());
  }

  /** Resolves when the transaction has ended, either way. */
  watch(transactionId: string, news: News): Promise<void> {
    const watched = this.#watched.getOrInsertComputed(transactionId, () => {
      const { promise: ended, resolve } = Promise.withResolvers<void>();
      return { news: [], ended, resolve };
    });
    watched.news.push(news);
    this.#interval = FIRST_LOOK;
    this.#loop.wake(FIRST_LOOK);
    return watched.ended;
  }

  close(): void {
    void this.#loop.stop();
    for (const { resolve } of this.#watched.values()) resolve();
  }

  async #look(): Promise<number> {
    if (this.#watched.size === 0) return Infinity;
    for (const { id, committed } of await endedTransactions(this.runtime.db, [...this.#watched.keys()])) {
      const { news, resolve } = this.#watched.get(id)!;
      this.#watched.delete(id);
      if (committed) for (const item of news) this.runtime.hints.publish(item);
      resolve();
    }
    this.#interval = Math.min(this.#interval * 1.5, MAX_INTERVAL);
    return this.#watched.size === 0 ? Infinity : this.#interval;
  }
}
