import { readQueues, setQueuePaused } from '../../store/queries/queues.js';
import { toDate } from '../../values/date.js';
import { checkName } from '../../values/limits.js';
import type { ClientServices } from '../services.js';

/** A queue, with the number of its steps in each unfinished state. */
export interface QueueInfo {
  readonly name: string;
  /** When the queue was paused, or null if it is not. */
  readonly pausedAt: Date | null;
  /** Steps that wait for their turn in a sequence, or at a limit. */
  readonly pending: number;
  readonly scheduled: number;
  readonly available: number;
  readonly running: number;
  /** Steps whose own run is paused. Those of a paused queue stay `available`. */
  readonly paused: number;
  readonly oldestAvailableAt: Date | null;
  readonly liveWorkers: number;
}

/** What a pause or a resume did to a queue. */
export interface QueueResult {
  readonly name: string;
  /** False if it was in that state already. */
  readonly changed: boolean;
  readonly paused: boolean;
}

/**
 * The queues of the whole fleet, as `cyclone.queues`.
 *
 * @example
 * await cyclone.queues.pause('mail');
 */
export class Queues {
  readonly #services: ClientServices;

  /** @internal */
  constructor(services: ClientServices) {
    this.#services = services;
  }

  /** Every queue that has unfinished steps, is paused, or is some kind's default, by name. */
  async list(): Promise<QueueInfo[]> {
    const { calls } = await this.#services.open();
    return (await readQueues(calls)).map((row) => ({
      ...row,
      pausedAt: toDate(row.pausedAt),
      oldestAvailableAt: toDate(row.oldestAvailableAt),
    }));
  }

  /** Lets running steps finish and starts no more: here at once, and on other workers within a second. */
  pause(name: string): Promise<QueueResult> {
    return this.#setPaused(name, true);
  }

  resume(name: string): Promise<QueueResult> {
    return this.#setPaused(name, false);
  }

  async #setPaused(name: string, paused: boolean): Promise<QueueResult> {
    checkName(name, 'queue');
    const runtime = await this.#services.open();
    const changed = await setQueuePaused(runtime.calls, name, paused);
    const news = runtime.news();
    news.look = true;
    if (paused) news.pausedQueue = name;
    runtime.hints.publish(news);
    return { name, changed, paused };
  }
}
