import { ClientClosedError, DatabaseUnavailableError, TransactionError } from '../values/errors.js';

/** What one statement carries, unless a single item is larger. */
export const BATCH_ROWS = 5000;
export const BATCH_BYTES = 4 * 2 ** 20;

/** Waiting rows are spread over the free lanes, but a statement's fixed cost is not worth fewer than this. */
const MIN_SHARE = 32;

/** Enough rows to repay a statement, and few enough that its work in Node keeps no handler waiting. */
export const FAIR_BATCH = 100;

/** An item that lingers is sent with the next that does not, in a fair batch, or after this many milliseconds. */
const LINGER = 10;

export interface Sized {
  readonly rows: number;
  readonly bytes: number;
}

/** How many items from the start of a list go in one statement. */
export function batchLength(items: readonly Sized[], start = 0, maxRows = BATCH_ROWS): number {
  let rows = 0;
  let bytes = 0;
  let end = start;
  do {
    rows += items[end]!.rows;
    bytes += items[end]!.bytes;
    end++;
  } while (
    end < items.length &&
    rows + items[end]!.rows <= maxRows &&
    bytes + items[end]!.bytes <= BATCH_BYTES
  );
  return end - start;
}

function rowsIn(items: readonly Sized[]): number {
  let rows = 0;
  for (const item of items) rows += item.rows;
  return rows;
}

/** Group commit: sends at once when a lane is free, and gathers while none is. */
export class Batcher<T extends Sized> {
  #queue: T[] = [];
  #scheduled = false;
  /** Whether the queue has an item that is not to linger. */
  #pressing = false;
  #lingering?: NodeJS.Timeout;
  #freeLanes: number;
  #onIdle: (() => void)[] = [];

  /** `send` must not reject. */
  constructor(
    private readonly lanes: number,
    private readonly send: (batch: T[]) => Promise<void>,
  ) {
    this.#freeLanes = lanes;
  }

  add(item: T): void {
    this.#queue.push(item);
    this.#press();
  }

  /** For an item that others are known to follow. */
  linger(item: T): void {
    const waiting = this.#queue.push(item);
    if (this.#pressing) return;
    // After all else that is ready to run, which may add more.
    if (waiting === FAIR_BATCH) setImmediate(() => this.hurry());
    this.#lingering ??= setTimeout(() => this.#press(), LINGER);
  }

  /** Sends what lingers. */
  hurry(): void {
    if (this.#queue.length > 0) this.#press();
  }

  /** Removes and gives all that has not been sent. */
  takeQueued(): T[] {
    return this.#queue.splice(0);
  }

  whenIdle(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle.push(resolve);
      this.#schedule();
    });
  }

  #press(): void {
    this.#pressing = true;
    this.#schedule();
  }

  // A tick comes after pending promise callbacks, so callers that were woken together are sent together.
  #schedule(): void {
    if (this.#queue.length === 0 && this.#freeLanes === this.lanes) {
      for (const resolve of this.#onIdle.splice(0)) resolve();
    }
    if (this.#scheduled || this.#freeLanes === 0 || !this.#pressing) return;
    this.#scheduled = true;
    process.nextTick(() => this.#flush());
  }

  #flush(): void {
    this.#scheduled = false;
    while (this.#freeLanes > 0 && this.#queue.length > 0) {
      const share = Math.max(Math.ceil(rowsIn(this.#queue) / this.#freeLanes--), MIN_SHARE);
      void this.send(this.#queue.splice(0, batchLength(this.#queue, 0, Math.min(share, BATCH_ROWS)))).then(
        () => {
          this.#freeLanes++;
          this.#schedule();
        },
      );
    }
    if (this.#queue.length > 0) return;
    this.#pressing = false;
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
  }
}

export function isOutage(error: unknown): boolean {
  return error instanceof DatabaseUnavailableError || error instanceof ClientClosedError;
}

/** Halves a batch that fails until the bad item stands alone. An outage or a refused turn is no item's fault, and fails all. */
export async function isolating<T>(
  items: readonly T[],
  attempt: (items: readonly T[]) => Promise<void>,
  onFailure: (items: readonly T[], error: unknown) => void | Promise<void>,
): Promise<void> {
  try {
    await attempt(items);
  } catch (error) {
    if (items.length === 1 || isOutage(error) || error instanceof TransactionError)
      return onFailure(items, error);
    const half = items.length >> 1;
    await isolating(items.slice(0, half), attempt, onFailure);
    await isolating(items.slice(half), attempt, onFailure);
  }
}
