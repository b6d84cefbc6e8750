import type { Runtime } from '../../runtime/runtime.js';
import { readSnapshots, type RunSnapshot } from '../../store/queries/read-snapshots.js';
import { RunNotFoundError } from '../../values/errors.js';
import { RunPoller } from './run-poller.js';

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

/** Tells watchers of changes, with one loop and one read for any number of them. With none it reads nothing. */
export class RunWatchers {
  readonly #poller: RunPoller<Watcher>;

  constructor(private readonly runtime: Runtime) {
    this.#poller = new RunPoller(runtime, {
      activity: 'Watching runs',
      interval: 200,
      restFactor: 9,
      batch: 200,
      hurriedByUnnamed: false,
      check: (ids) => this.#check(ids),
    });
  }

  /** How many runs are being polled. */
  get size(): number {
    return this.#poller.size;
  }

  /** The run once it differs from the version `seen`, or undefined once `left` aborts. */
  next(id: string, seen: string | undefined, left: AbortSignal): Promise<Sighting | undefined> {
    if (left.aborted) return Promise.resolve(undefined);
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        left.removeEventListener('abort', onAbort);
        this.#poller.remove(id, watcher);
      };
      const watcher: Watcher = {
        seen,
        resolve: (sighting) => (leave(), resolve(sighting)),
        reject: (error) => (leave(), reject(error)),
      };
      const onAbort = (): void => watcher.resolve(undefined);
      left.addEventListener('abort', onAbort);
      this.#poller.add(id, watcher, seen === undefined ? 'now' : 'next-poll');
    });
  }

  close(): void {
    this.#poller.close();
  }

  async #check(ids: readonly string[]): Promise<void> {
    // Whoever joins during the read waits for the next: this one may be older than what they know.
    const audience = ids.map((id) => [id, this.#poller.listenersOf(id)] as const);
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
