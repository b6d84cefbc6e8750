import { readThroughput, THROUGHPUT_KEPT, type OutcomeCounts } from '../../store/queries/throughput.js';
import { readUnservedWork, type UnservedWork } from '../../store/queries/unserved-work.js';
import { toMilliseconds, type Duration } from '../../values/duration.js';
import { InvalidArgumentError } from '../../values/errors.js';
import { checkName, checkOptions } from '../../values/limits.js';
import type { ClientServices } from '../services.js';

const MINUTE = 60_000;

export interface ThroughputOptions {
  /** How far back to look: `'1h'` by default, and at most `'8d'`. */
  readonly last?: Duration;
  /** The length of an interval, in whole minutes: `'1m'` by default. */
  readonly every?: Duration;
  /** Omitted: all queues together. */
  readonly queue?: string;
}

/** The attempts that ended in the interval that starts `at`. */
export interface ThroughputPoint extends Readonly<OutcomeCounts> {
  readonly at: Date;
}

/**
 * Figures about the whole fleet that read no history.
 *
 * @example
 * const hours = await cyclone.stats.throughput({ last: '24h', every: '1h' });
 */
export class Stats {
  readonly #services: ClientServices;

  /** @internal */
  constructor(services: ClientServices) {
    this.#services = services;
  }

  /** The steps that are ready, but that no live worker serves in their queue. Paused queues are left out. */
  async unserved(): Promise<UnservedWork[]> {
    const { calls } = await this.#services.open();
    return readUnservedWork(calls, { grace: 0 });
  }

  /** One point for each interval, oldest first. Workers add to it every few seconds, and one that crashes loses those. */
  async throughput(options: ThroughputOptions = {}): Promise<ThroughputPoint[]> {
    checkOptions(options, ['last', 'every', 'queue'], 'options');
    const last = toMilliseconds(options.last ?? '1h', 'last');
    const every = toMilliseconds(options.every ?? '1m', 'every');
    const queue = options.queue === undefined ? undefined : checkName(options.queue, 'queue');
    if (last > THROUGHPUT_KEPT)
      throw new InvalidArgumentError("Throughput is kept for 8 days, so `last` must be at most '8d'.");
    if (every === 0 || every % MINUTE !== 0)
      throw new InvalidArgumentError('Throughput is kept by the minute, so `every` must be whole minutes.');

    const runtime = await this.#services.open();
    if (runtime.clock.isDoubtful) await runtime.clock.read(runtime.calls);
    const length = Math.ceil(last / every);
    const since = (Math.floor(runtime.clock.now() / every) - length + 1) * every;
    const stored = await readThroughput(runtime.calls, { since, every, queue });
    const byTime = new Map(stored.map((point) => [point.at, point]));
    return Array.from({ length }, (_, index) => {
      const at = since + index * every;
      return { completed: 0, retried: 0, discarded: 0, ...byTime.get(at), at: new Date(at) };
    });
  }
}
