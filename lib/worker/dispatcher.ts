import { AsyncResource } from 'node:async_hooks';
import { RELEASE, type Outcome } from '../run/outcome.js';
import { stepEvent } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import { StepAbortedError, StepTimeoutError } from '../values/errors.js';
import { Attempt, type AttemptServices } from './attempt.js';
import type { Backlog } from './backlog.js';
import { HORIZON, SLOT, type Capacity, type HeldStep, type Pool } from './capacity.js';
import { execute, failureOf } from './execute.js';
import type { Holdings } from './holdings.js';
import type { Membership } from './membership.js';
import { Roster } from './roster.js';
import type { Settler } from './settler.js';

/** A step that has waited this many milliseconds for a slot goes back, for any worker to take. */
const MAX_WAIT = 250;
const WATCH_INTERVAL = 25;
/** A batch this large starts after the next claim has been sent, so that Node and PostgreSQL work at once. */
const LARGE_BATCH = 64;

interface Parts {
  readonly backlog: Backlog;
  readonly capacity: Capacity;
  readonly holdings: Holdings;
  readonly membership: Membership;
  readonly settler: Settler;
  readonly services: AttemptServices;
  readonly onRoom: () => void;
}

/** Starts held steps as slots come free, and watches over those that run. */
export class Dispatcher {
  readonly running = new Roster<Attempt>();
  /** Once set, steps are handed back instead of started. */
  draining = false;
  /** Work may arrive on a caller's stack; a handler must not inherit that caller's request or transaction. */
  readonly #scope = new AsyncResource('cyclone');
  #watchdog?: NodeJS.Timeout;

  constructor(
    private readonly runtime: Runtime,
    private readonly parts: Parts,
  ) {}

  /** Takes steps whose weight their pools already carry. */
  accept(steps: readonly HeldStep[]): void {
    if (steps.length === 0) return;
    for (const step of steps) {
      this.parts.holdings.add(step);
      step.pool.enqueue(step);
    }
    if (steps.length < LARGE_BATCH) this.pumpAll();
    else setImmediate(() => this.pumpAll());
  }

  pumpAll(): void {
    this.#scope.runInAsyncScope(() => {
      if (!this.parts.holdings.isEmpty) this.#watchdog ??= setInterval(() => this.#watch(), WATCH_INTERVAL);
      for (const pool of this.parts.capacity.pools) this.#pump(pool, performance.now());
    });
  }

  /** Frees the attempt's slot at once and ignores its result. With no outcome, the step is simply forgotten. */
  abandon(attempt: Attempt, reason: Error, outcome?: Outcome): void {
    attempt.abort(reason);
    this.#finish(attempt, outcome);
  }

  abandonAll(reason: 'shutdown' | 'lease-lost'): void {
    for (const attempt of this.running.list()) {
      this.abandon(attempt, new StepAbortedError(reason), reason === 'shutdown' ? RELEASE : undefined);
    }
  }

  stop(): void {
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
  }

  #pump(pool: Pool, now: number): void {
    const { backlog, holdings, membership, settler } = this.parts;
    for (let step = pool.peek(); step; step = pool.peek()) {
      const leased = membership.holdsAt(now) && step.workerId === membership.id;
      // Losing the lease has emptied the pool under this loop.
      if (step !== pool.peek()) continue;
      const handsBack =
        !leased || this.draining || now - step.leasedAt > MAX_WAIT || backlog.isPaused(step.queue);
      if (!handsBack && (pool.running >= pool.concurrency || holdings.isBackedUp)) return;
      pool.dequeue();
      if (handsBack) settler.add(step, RELEASE);
      else this.#start(step, now);
    }
  }

  #start(step: HeldStep, now: number): void {
    const attempt = new Attempt(step, now, this.parts.services);
    step.pool.running++;
    this.running.add(attempt);
    if (this.runtime.events.isHeard) {
      const waited = step.waited === undefined ? undefined : Math.max(0, step.waited + now - step.leasedAt);
      this.runtime.events.emit({ ...stepEvent('step.started', { step }), waited });
    }
    // A scope of its own, or what a handler sets with `enterWith` would reach the handlers after it.
    const ending = new AsyncResource('cyclone').runInAsyncScope(execute, undefined, this.runtime, attempt);
    ending.then(
      (outcome) => this.#finish(attempt, outcome),
      (error: unknown) => this.#finish(attempt, failureOf(attempt, error)),
    );
  }

  #finish(attempt: Attempt, outcome: Outcome | undefined): void {
    const { holdings, membership, settler, onRoom } = this.parts;
    const now = performance.now();
    // If the handler blocked the event loop past the lease, this abandons it with all the others.
    membership.holdsAt(now);
    if (!this.running.delete(attempt)) return;
    const { step } = attempt;
    const duration = now - attempt.startedAt;
    step.pool.running--;
    step.pace.observe(duration);
    if (outcome) settler.add(step, outcome, duration);
    else holdings.remove(step);
    this.#pump(step.pool, now);
    if (step.pool.wantsWork || step.suspect) onRoom();
  }

  #watch(): void {
    const { holdings, membership } = this.parts;
    const now = performance.now();
    if (holdings.steps.size === 0) return this.stop();
    membership.holdsAt(now);
    for (const attempt of this.running.list()) {
      if (!this.running.has(attempt)) continue;
      const { step } = attempt;
      const elapsed = now - attempt.startedAt;
      if (elapsed > HORIZON && step.weight < SLOT) {
        // It is slower than its kind has been, so stop counting on its slot coming free.
        step.pool.load += SLOT - step.weight;
        step.weight = SLOT;
        step.pace.observe(elapsed);
      }
      if (elapsed >= attempt.timeout) {
        const error = new StepTimeoutError(attempt.timeout);
        this.abandon(attempt, error, failureOf(attempt, error));
      }
    }
    this.pumpAll();
  }
}
