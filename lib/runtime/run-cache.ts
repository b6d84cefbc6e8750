import type { LoadedRun } from '../store/runs/read-runs.js';

const GENERATION_RUNS = 10_000;
const GENERATION_BYTES = 8 * 2 ** 20;

/**
 * The last known state of runs that this process is working on, which saves a read a step. An entry may be
 * stale: the write that follows is then refused by the run's revision.
 *
 * Entries live in two generations, and the older is dropped whole when the newer is full.
 */
export class RunCache {
  #young = new Map<string, LoadedRun>();
  #old = new Map<string, LoadedRun>();
  #bytes = 0;

  /** Removes the entry, since the caller is about to outdate it. */
  take(id: string): LoadedRun | undefined {
    const generation = this.#young.has(id) ? this.#young : this.#old;
    const entry = generation.get(id);
    if (!entry) return undefined;
    generation.delete(id);
    if (generation === this.#young) this.#bytes -= bytesOf(entry);
    return entry;
  }

  put(entry: LoadedRun): void {
    if (this.#young.size >= GENERATION_RUNS || this.#bytes >= GENERATION_BYTES) {
      this.#old = this.#young;
      this.#young = new Map();
      this.#bytes = 0;
    }
    this.#young.set(entry.run.id, entry);
    this.#bytes += bytesOf(entry);
  }
}

function bytesOf({ run, facts }: LoadedRun): number {
  let bytes = facts.bytes + (run.context?.length ?? 0);
  if (run.progress.signals) for (const { payload } of run.progress.signals) bytes += payload.length;
  return bytes;
}
