import { isLimited } from '../flow/budgets.js';
import type { AttemptOverrides } from '../graph/definition.js';
import type { ServedKind } from '../registry/handler.js';
import { FAIR_BATCH } from '../runtime/batcher.js';
import type { WorkerSettings } from '../runtime/settings.js';
import type { LeasedStep } from '../store/steps/leases.js';
import type { Json } from '../values/payload.js';
import type { Member } from './roster.js';

/** A worker holds only as much work as its measured handler times say will start within this many milliseconds. */
export const HORIZON = 50;
/** The weight of a step that needs a whole slot. */
export const SLOT = 4096;
/** The most steps that one pool holds, however fast they are. */
const MAX_HELD = 4000;
/** Nor more than this much input, beyond a step for each slot. */
const MAX_HELD_BYTES = 32 * 2 ** 20;

/** A step that is leased to this worker, from its claim until its outcome is written. */
export interface HeldStep extends LeasedStep, Member {
  /** Empty when it is large and must be read before the start. */
  input: Json;
  readonly context: Json | null;
  readonly overrides: AttemptOverrides | null;
  readonly suspect: boolean;
  readonly pace: Pace;
  readonly pool: Pool;
  /** By `performance.now()`. */
  readonly leasedAt: number;
  /** Milliseconds from when it was due until it was leased. Read only while someone listens for events. */
  readonly waited: number | undefined;
  /** Its part of the pool's load; 0 once that is given back. */
  weight: number;
}

/** How long a kind's handler takes, and how large its inputs are. Quick to believe the worse, and slow the better. */
export class Pace {
  #expected = Infinity;
  #samples = 0;
  #bytes = 0;

  constructor(readonly served: ServedKind) {}

  /** A rate limit counts a start at the claim, so its steps may not wait for a slot. */
  get isExclusive(): boolean {
    return this.served.settings.rateLimit !== undefined;
  }

  /** Only a claim enforces limits. */
  get needsClaim(): boolean {
    return isLimited(this.served.settings);
  }

  observe(duration: number): void {
    this.#expected = this.#samples++ === 0 ? duration : revised(this.#expected, duration);
  }

  observeSize(bytes: number): void {
    this.#bytes = revised(this.#bytes, bytes);
  }

  /** The share of a slot that one step takes over the horizon. A few fast samples earn only a little trust. */
  weightIn({ concurrency }: Pool): number {
    if (this.isExclusive) return SLOT;
    const share = Math.max(
      this.#expected / HORIZON,
      (concurrency * this.#bytes) / MAX_HELD_BYTES,
      concurrency / Math.min(concurrency + 64 * this.#samples, MAX_HELD),
    );
    return Math.ceil(Math.min(share, 1) * SLOT);
  }
}

function revised(estimate: number, sample: number): number {
  return estimate + (sample - estimate) * (sample > estimate ? 0.5 : 0.1);
}

/** Handler slots, and the steps that wait for one. */
export class Pool {
  /** The weight of all that is running, waiting, or on its way from the database. */
  load = 0;
  /** How many steps make up the load. */
  count = 0;
  running = 0;
  /** The part of the load that claims have asked for, and may not find. */
  #asked = 0;
  #waiting: HeldStep[] = [];
  #next = 0;

  constructor(readonly concurrency: number) {}

  get room(): number {
    return this.concurrency * SLOT - this.load;
  }

  /** Small claims cost more a step, so wait for a good share of room or a fair batch, unless a slot would stand idle. */
  get wantsWork(): boolean {
    const { count, concurrency, room, load } = this;
    return count < concurrency || room * 4 >= concurrency * SLOT || room * count >= FAIR_BATCH * load;
  }

  /** Whether a claim might have to wait for room, as it can until a good share of it and one whole slot are free. */
  get isNearlyFull(): boolean {
    return this.room + this.#asked < Math.max(this.concurrency / 4, 1) * SLOT;
  }

  ask(weight: number, count: number): void {
    this.#asked += weight * count;
    this.add(weight, count);
  }

  add(weight: number, count: number): void {
    this.load += weight * count;
    this.count += count;
  }

  enqueue(step: HeldStep): void {
    this.#waiting.push(step);
  }

  peek(): HeldStep | undefined {
    return this.#waiting[this.#next];
  }

  dequeue(): HeldStep | undefined {
    const step = this.#waiting[this.#next];
    if (step && ++this.#next * 2 >= this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#next);
      this.#next = 0;
    }
    return step;
  }
}

/** A worker's pools, and the pace of each kind that it serves. */
export class Capacity {
  readonly pools: readonly Pool[];
  readonly #shared: Pool;
  readonly #byQueue?: Map<string, Pool>;
  readonly #paces: Map<string, Pace>;

  constructor({ concurrency, queues }: WorkerSettings, served: Iterable<ServedKind>) {
    this.#shared = new Pool(concurrency);
    this.#byQueue =
      queues && new Map([...queues].map(([queue, own]) => [queue, own ? new Pool(own) : this.#shared]));
    this.pools = [...new Set([this.#shared, ...(this.#byQueue?.values() ?? [])])];
    this.#paces = new Map([...served].map((kind) => [kind.kind, new Pace(kind)]));
  }

  /** Undefined for a queue that this worker does not serve. */
  poolOf(queue: string): Pool | undefined {
    return this.#byQueue ? this.#byQueue.get(queue) : this.#shared;
  }

  /** Undefined for a kind that this worker does not serve. */
  paceOf(kind: string): Pace | undefined {
    return this.#paces.get(kind);
  }
}
