import { isLimited } from '../flow/budgets.js';
import { LimitedClaim, type Claimed } from '../flow/limited-claim.js';
import { Loop } from '../runtime/loop.js';
import type { Runtime } from '../runtime/runtime.js';
import { claimSteps } from '../store/steps/claim-steps.js';
import { readNextKeys } from '../store/steps/streams.js';
import type { Backlog, PlannedAsk } from './backlog.js';
import { SLOT, type HeldStep } from './capacity.js';
import { heldStep, inClaimOrder } from './claimed.js';
import type { Dispatcher } from './dispatcher.js';
import type { Holdings } from './holdings.js';
import type { Membership } from './membership.js';

interface Parts {
  readonly backlog: Backlog;
  readonly holdings: Holdings;
  readonly membership: Membership;
  readonly dispatcher: Dispatcher;
  /** A stream ran dry from its cursor on, which does not prove it empty. */
  readonly onExhausted: () => void;
  /** Steps may have been leased without the worker hearing of it. */
  readonly onDoubt: () => void;
}

function hasLimits({ stream }: PlannedAsk): boolean {
  return isLimited(stream.pace.served.settings);
}

function isMostlyQuick(asks: readonly PlannedAsk[]): boolean {
  return asks.reduce((lead, { weight, count }) => lead + (weight < SLOT ? count : -count), 0) > 0;
}

/** Leases available steps in batches, whenever there is both room and work. */
export class Claimer {
  readonly loop: Loop;
  readonly #limited: LimitedClaim;
  #woken = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly parts: Parts,
  ) {
    this.#limited = new LimitedClaim(runtime);
    this.loop = new Loop('Claiming', runtime.log, () => this.#claim());
  }

  /** Cheap enough to call for every step that ends. */
  wake(): void {
    if (this.#woken) return;
    this.#woken = true;
    this.loop.wake();
  }

  async #claim(): Promise<number> {
    const { backlog, holdings, membership } = this.parts;
    this.#woken = false;
    const workerId = membership.id;
    if (workerId === undefined || holdings.isBackedUp) return Infinity;
    const { doubts } = backlog;
    if (doubts.length > 0) {
      backlog.resolve(doubts, await readNextKeys(this.runtime.db, doubts));
      return 0;
    }
    const asks = backlog.plan(!holdings.hasSuspect);
    if (asks.length === 0) return Infinity;
    const limited = asks.filter(hasLimits);
    if (limited.length === 0 || limited.length === asks.length) {
      await this.#lease(workerId, asks);
    } else {
      const claims = [limited, asks.filter((ask) => !hasLimits(ask))].map((some) =>
        this.#lease(workerId, some),
      );
      await Promise.allSettled(claims);
      await Promise.all(claims);
    }
    return 0;
  }

  /** Either all of the asks have limits, or none has. */
  async #lease(workerId: number, asks: readonly PlannedAsk[]): Promise<void> {
    const { holdings, dispatcher } = this.parts;
    const steps: HeldStep[] = [];
    const endLeasing = holdings.beginLeasing();
    try {
      const { db, events } = this.runtime;
      const lessee = { workerId, quick: isMostlyQuick(asks), timed: events.isHeard };
      const claimed = hasLimits(asks[0]!)
        ? await this.#limited.claim(lessee, asks)
        : { rows: await claimSteps(db, lessee, asks) };
      this.#take(claimed, asks, workerId, steps);
    } catch (error) {
      this.parts.onDoubt();
      throw error;
    } finally {
      for (const { stream, weight, count } of asks) stream.pool.ask(weight, -count);
      for (const step of steps) step.pool.add(step.weight, 1);
      dispatcher.accept(steps);
      endLeasing();
    }
  }

  #take({ rows, reached }: Claimed, asks: readonly PlannedAsk[], workerId: number, steps: HeldStep[]): void {
    const leasedAt = performance.now();
    asks.forEach((ask, index) => {
      const own = rows[index]!.sort(inClaimOrder);
      for (const row of own) steps.push(heldStep(row, ask.stream, workerId, ask.weight, leasedAt));
      const { last, exhausted } = reached?.[index] ?? { last: own.at(-1), exhausted: own.length < ask.count };
      this.parts.backlog.claimed(ask, last, exhausted);
      if (exhausted) this.parts.onExhausted();
    });
  }
}
