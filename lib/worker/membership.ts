import { joinFleet } from '../deploy/features.js';
import { Loop } from '../runtime/loop.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Database } from '../store/connection/database.js';
import { leaveWorkers, renewLease, type WorkerManifest } from '../store/fleet/workers.js';

const BEATS_PER_LEASE = 6;
const MAX_BEAT_INTERVAL = 60_000;
/** The embedded database has one backend, which a long transaction can hold. Its leases end at the next boot. */
const EMBEDDED_LEASE = 100 * 365 * 86_400_000;

/** The worker's row and its heartbeat, on a connection that nothing else uses. One lease covers all its steps. */
export class Membership {
  /** Absent while the worker has no lease. A lease that was lost never comes back: the next has a new id. */
  id?: number;
  #validUntil = 0;
  readonly #lease: number;
  readonly #db: Database;
  readonly #heartbeat: Loop;

  constructor(
    private readonly runtime: Runtime,
    private readonly manifest: WorkerManifest,
    private readonly on: { joined(): void; lapsed(): void },
  ) {
    const { embedded, worker } = runtime.settings;
    this.#lease = embedded ? EMBEDDED_LEASE : worker.lease;
    this.#db = runtime.openPool(1, Math.ceil(Math.min(Math.max(worker.lease / 4, 500), MAX_BEAT_INTERVAL)));
    this.#heartbeat = new Loop('The heartbeat', runtime.log, () => this.#beat());
  }

  async join(): Promise<void> {
    if (this.runtime.settings.embedded) await leaveWorkers(this.#db);
    this.#heartbeat.wake(await this.#beat());
  }

  /** Whether the lease is sure to stand at `now`, by `performance.now()`. If not, it is given up for good. */
  holdsAt(now: number): boolean {
    if (now < this.#validUntil) return true;
    this.#lapse();
    return false;
  }

  async leave(): Promise<void> {
    await this.#heartbeat.stop();
    const { id } = this;
    this.id = undefined;
    // If this fails, the lease runs out by itself.
    if (id !== undefined) await leaveWorkers(this.#db, id).catch(() => {});
    await this.#db.close();
  }

  async #beat(): Promise<number> {
    // The database counts the lease from a later moment than this, so the worker always gives up first.
    const sentAt = performance.now();
    const id = this.holdsAt(sentAt) ? this.id : undefined;
    if (id === undefined) {
      this.id = await joinFleet(this.runtime, this.#db, this.manifest, this.#lease);
      this.#validUntil = sentAt + this.#lease;
      this.on.joined();
    } else if (!(await renewLease(this.#db, id, this.#lease))) {
      this.#lapse();
    } else if (this.id === id) {
      this.#validUntil = sentAt + this.#lease;
    }
    return Math.min(this.runtime.settings.worker.lease / BEATS_PER_LEASE, MAX_BEAT_INTERVAL);
  }

  #lapse(): void {
    if (this.id === undefined) return;
    this.runtime.log.warn(
      `Worker ${this.id} could not confirm its lease, so its handlers are aborted and their steps will run again. ` +
        'The database was away, or the event loop was blocked, for longer than worker.lease.',
    );
    this.id = undefined;
    this.#validUntil = 0;
    this.on.lapsed();
    this.#heartbeat.wake();
  }
}
