import type { Runtime } from '../runtime/runtime.js';
import { readUnservedWork, type UnservedWork } from '../store/queries/unserved-work.js';
import { counted } from '../values/wording.js';

type Stream = Pick<UnservedWork, 'kind' | 'queue'>;

/** Another worker usually takes its work well within this many milliseconds, and then nothing is asked. */
const PATIENCE = 5000;
const ASK_INTERVAL = 60_000;

const keyOf = ({ kind, queue }: Stream): string => `${kind}\n${queue}`;

/** Warns, once for each kind and queue, of work that no live worker serves. */
export class UnservedAlarm {
  /** Streams that this worker does not serve, and since when each has had work. */
  #seenSince = new Map<string, number>();
  #warned = new Set<string>();
  #askedAt = -Infinity;

  constructor(private readonly runtime: Runtime) {}

  /** Takes each poll's streams. Never rejects. */
  async observe(streams: readonly Stream[]): Promise<void> {
    const { registry, settings, clock, db, log } = this.runtime;
    const now = clock.now();
    const foreign = streams
      .filter(({ kind, queue }) => !registry.served.has(kind) || settings.worker.queues?.has(queue) === false)
      .map(keyOf);
    this.#seenSince = new Map(foreign.map((key) => [key, this.#seenSince.get(key) ?? now]));
    this.#warned = new Set(foreign.filter((key) => this.#warned.has(key)));
    const isDue = (key: string): boolean =>
      !this.#warned.has(key) && now - (this.#seenSince.get(key) ?? now) >= PATIENCE;
    if (now - this.#askedAt < ASK_INTERVAL || !foreign.some(isDue)) return;

    this.#askedAt = now;
    try {
      for (const work of await readUnservedWork(db)) {
        if (!isDue(keyOf(work))) continue;
        this.#warned.add(keyOf(work));
        log.warn(
          `No live worker serves kind "${work.kind}" in queue "${work.queue}", so ${counted(work.steps, 'step')} ` +
            'cannot run. Nothing is lost: start a worker that serves it there, or cancel those runs.',
        );
      }
    } catch (error) {
      log.trouble('Looking for unserved work', error);
    }
  }
}
