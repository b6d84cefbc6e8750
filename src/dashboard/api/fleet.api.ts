import type { CycloneClient } from '../../../lib/client/cyclone-client.js';
import type { QueueInfo, QueueResult } from '../../../lib/client/operations/queues.js';
import type { ScheduleInfo } from '../../../lib/client/operations/schedule-info.js';
import type { ThroughputOptions, ThroughputPoint } from '../../../lib/client/operations/stats.js';
import type { KindInfo, RestoreResult, RetireResult } from '../../../lib/deploy/kinds.js';
import type { WorkerInfo } from '../../../lib/deploy/workers.js';
import type { UnservedWork } from '../../../lib/store/queries/unserved-work.js';
import type { Fields } from './fields.js';
import type { Presenter } from './presenter.js';
import { SharedRead, type Reading } from './shared-read.js';

const RANGES = ['1h', '24h', '7d'] as const;
const FAILED_COUNTED = 10_000;

export interface Attention {
  readonly failed: { readonly count: number; readonly more: boolean };
  readonly unserved: readonly UnservedWork[];
  readonly workers: number;
}

/** The routes about everything at once: queues, schedules, kinds and workers. */
export class FleetApi {
  readonly #queues: SharedRead<QueueInfo[]>;
  readonly #kinds: SharedRead<KindInfo[]>;
  readonly #attention: SharedRead<Attention>;
  readonly #throughput: Record<(typeof RANGES)[number], SharedRead<ThroughputPoint[]>>;

  constructor(
    private readonly client: CycloneClient,
    private readonly presenter: Presenter,
  ) {
    const chart = (options: ThroughputOptions): SharedRead<ThroughputPoint[]> =>
      new SharedRead(() => client.stats.throughput(options));
    this.#queues = new SharedRead(() => client.queues.list());
    this.#kinds = new SharedRead(() => client.kinds.list());
    this.#attention = new SharedRead(() => this.#readAttention());
    this.#throughput = {
      '1h': chart({ last: '1h', every: '1m' }),
      '24h': chart({ last: '24h', every: '30m' }),
      '7d': chart({ last: '7d', every: '3h' }),
    };
  }

  /** So that whoever made a change sees it. */
  forget(): void {
    for (const read of [this.#queues, this.#kinds, this.#attention]) read.forget();
  }

  readonly queues = (): Promise<Reading<QueueInfo[]>> => this.#queues.get();

  readonly kinds = (): Promise<Reading<KindInfo[]>> => this.#kinds.get();

  readonly attention = async (): Promise<Attention> => (await this.#attention.get()).value;

  readonly throughput = async (fields: Fields): Promise<ThroughputPoint[]> =>
    (await this.#throughput[fields.choice('range', RANGES)].get()).value;

  readonly workers = (): Promise<WorkerInfo[]> => this.client.workers.list();

  readonly schedules = async (): Promise<ScheduleInfo[]> =>
    (await this.client.schedules.list()).map((schedule) => {
      const { target: name, lastError, skipped } = schedule;
      return {
        ...schedule,
        lastError: lastError && this.presenter.errorText(lastError, { name }),
        skipped: skipped.map(({ error, ...slots }) => slots),
      };
    });

  readonly changeQueue = (fields: Fields): Promise<QueueResult> =>
    this.client.queues[fields.choice('action', ['pause', 'resume'])](fields.text('name'));

  readonly changeSchedule = (fields: Fields): Promise<boolean> =>
    this.client.schedules[fields.choice('action', ['pause', 'resume'])](fields.text('name'));

  readonly trigger = async (fields: Fields): Promise<{ id: string; duplicate: boolean }> => {
    const { id, duplicate } = await this.client.schedules.trigger(fields.text('name'));
    return { id, duplicate };
  };

  readonly changeKind = (fields: Fields): Promise<RetireResult | RestoreResult> =>
    this.client.kinds[fields.choice('action', ['retire', 'restore'])](fields.text('kind'));

  async #readAttention(): Promise<Attention> {
    const { runs, stats, workers } = this.client;
    const failed = await runs.count({ state: 'failed' }, { upTo: FAILED_COUNTED + 1 });
    return {
      failed: { count: Math.min(failed, FAILED_COUNTED), more: failed > FAILED_COUNTED },
      unserved: await stats.unserved(),
      workers: (await workers.list()).length,
    };
  }
}
