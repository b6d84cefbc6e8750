/** An answer is kept for this many times as long as it took, so each read has at most 1% of the database's time. */
const REST_FACTOR = 100;
const MIN_AGE = 2000;
/** Nobody is kept waiting for a read slower than this, while its last answer is younger than MAX_AGE. */
const SLOW = 100;
const MAX_AGE = 5 * 60_000;

export interface Reading<T> {
  readonly value: T;
  readonly at: Date;
}

/** A costly read that all open pages share. The more it costs, the less often it is made. */
export class SharedRead<T> {
  #last?: { reading: Reading<T>; cost: number; endedAt: number };
  #pending?: Promise<Reading<T>>;

  constructor(private readonly read: () => Promise<T>) {}

  async get(): Promise<Reading<T>> {
    if (!this.#last) return this.#refresh();
    const { reading, cost, endedAt } = this.#last;
    const age = performance.now() - endedAt;
    if (age > MAX_AGE) return this.#refresh();
    if (age < Math.max(MIN_AGE, cost * REST_FACTOR)) return reading;
    const refreshed = this.#refresh();
    if (cost < SLOW) return refreshed;
    // A failure has dropped the old answer, so the next caller meets it.
    refreshed.catch(() => {});
    return reading;
  }

  /** After a change. A read that is under way may have missed it, so that is dropped too. */
  forget(): void {
    this.#last = this.#pending = undefined;
  }

  #refresh(): Promise<Reading<T>> {
    if (this.#pending) return this.#pending;
    const startedAt = performance.now();
    const pending: Promise<Reading<T>> = this.read().then(
      (value) => {
        const reading = { value, at: new Date() };
        const endedAt = performance.now();
        if (this.#pending === pending) {
          this.#pending = undefined;
          this.#last = { reading, cost: endedAt - startedAt, endedAt };
        }
        return reading;
      },
      (error: unknown) => {
        if (this.#pending === pending) this.forget();
        throw error;
      },
    );
    return (this.#pending = pending);
  }
}
