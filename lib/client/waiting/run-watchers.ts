import { Loop } from '../../runtime/loop.js';
import type { Runtime } from '../../runtime/runtime.js';
import { readSnapshots, type RunSnapshot } from '../../store/queries/read-snapshots.js';
import { ClientClosedError, RunNotFoundError } from '../../values/errors.js';
import { slices } from '../../values/slices.js';

/** A run as it was read, and text that differs whenever it does. */
export interface Sighting {
  readonly snapshot: RunSnapshot;
  readonly version: string;
}

interface Watcher {
  readonly seen: string | undefined;
  resolve(sighting: Sighting | undefined): void;
  reject(error: unknown): void;
}

const POLL_INTERVAL = 200;
/** Looking at every watched run takes at most about a tenth of the time. */
const REST_FACTOR = 9;
const BATCH = 200;

/** Tells watchers of changes, with one loop and one read for any number of them. With none it reads nothing. */
export class RunWatchers {
  readonly #watchers = new Map<string, Set<Watcher>>();
  /** Runs to read without waiting for the next poll. */
  readonly #urgent = new Set<string>();
  readonly #loop: Loop;
  #pollAt = 0;
  #closed = false;

  constructor(private readonly runtime: Runtime) {
    this.#loop = new Loop('Watching runs', runtime.log, () => this.#look());
    runtime.hints.heard.subscribe(({ finished }) => {
      if (this.#watchers.size === 0) return;
      for (const id of finished) if (this.#watchers.has(id)) this.#urgent.add(id);
      if (this.#urgent.size > 0) this.#loop.wake();
    });
  }

  /** How many runs are being polled. */
  get size(): number {
    return this.#watchers.size;
  }

  /** The run once it differs from the version `seen`, or undefined once `left` aborts. */
  next(id: string, seen: string | undefined, left: AbortSignal): Promise<Sighting | undefined> {
    if (left.aborted) return Promise.resolve(undefined);
    if (this.#closed) return Promise.reject(new ClientClosedError());
    return new Promise((resolve, reject) => {
      const watchers = this.#watchers.get(id) ?? new Set<Watcher>();
      const leave = (): void => {
        left.removeEventListener('abort', onAbort);
        if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(id);
      };
      const watcher: Watcher = {
        seen,
        resolve: (sighting) => (leave(), resolve(sighting)),
        reject: (error) => (leave(), reject(error)),
      };
      const onAbort = (): void => watcher.resolve(undefined);
      left.addEventListener('abort', onAbort);
      this.#watchers.set(id, watchers.add(watcher));
      if (seen === undefined) this.#urgent.add(id);
      this.runtime.hints.listen();
      this.#loop.wake(seen === undefined ? 0 : this.#pollAt - performance.now());
    });
  }

  close(): void {
    this.#closed = true;
    void this.#loop.stop();
    for (const watchers of this.#watchers.values()) {
      for (const watcher of watchers) watcher.reject(new ClientClosedError());
    }
  }

  async #look(): Promise<number> {
    const startedAt = performance.now();
    const everyone = startedAt >= this.#pollAt;
    const ids = [...(everyone ? this.#watchers.keys() : this.#urgent)];
    this.#urgent.clear();
    if (everyone) this.#pollAt = startedAt + POLL_INTERVAL;
    for (const batch of slices(ids, BATCH)) await this.#check(batch);
    const now = performance.now();
    if (everyone) this.#pollAt = Math.max(this.#pollAt, now + (now - startedAt) * REST_FACTOR);
    return this.#watchers.size === 0 ? Infinity : this.#pollAt - now;
  }

  async #check(ids: readonly string[]): Promise<void> {
    // Whoever joins during the read waits for the next: this one may be older than what they know.
    const audience = ids.map((id) => [id, [...(this.#watchers.get(id) ?? [])]] as const);
    const found = new Map((await readSnapshots(this.runtime.calls, ids, false)).map((run) => [run.id, run]));
    for (const [id, watchers] of audience) {
      const snapshot = found.get(id);
      const sighting = snapshot && { snapshot, version: JSON.stringify(snapshot) };
      for (const watcher of watchers) {
        if (!sighting) watcher.reject(new RunNotFoundError(id));
        else if (sighting.version !== watcher.seen) watcher.resolve(sighting);
      }
    }
  }
}
