import { budgetsOf } from '../flow/budgets.js';
import type { Outcome } from '../run/outcome.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Bequest, Heir } from '../store/admission/heirs.js';
import type { Lessee } from '../store/steps/claim-steps.js';
import type { Backlog } from './backlog.js';
import type { Capacity, HeldStep, Pace } from './capacity.js';
import { heldStep, inClaimOrder } from './claimed.js';
import type { Dispatcher } from './dispatcher.js';
import type { Membership } from './membership.js';

interface Parts {
  readonly backlog: Backlog;
  readonly capacity: Capacity;
  readonly membership: Membership;
  readonly dispatcher: () => Dispatcher;
}

/**
 * Lets a job that ends under a concurrency limit leave its place, in the budget and in this worker, to the next in its
 * line. That takes no statement of its own, where a release and a claim take two transactions.
 */
export class Succession {
  readonly #bequests = new Map<Pace, Bequest | undefined>();

  constructor(
    private readonly runtime: Runtime,
    private readonly parts: Parts,
  ) {}

  /** The budget in which a step leaves its place, if it does. It must not while other work waits for the room. */
  bequestOf({ pace, pool, workerId }: HeldStep, outcome: Outcome): Bequest | undefined {
    const { backlog, membership, dispatcher } = this.parts;
    if (!pace.served.settings.concurrency || pace.isExclusive || outcome.state === 'requeued')
      return undefined;
    if (dispatcher().draining || workerId !== membership.id) return undefined;
    if (pool.isNearlyFull && backlog.hasWorkFor(pool)) return undefined;
    if (!this.#bequests.has(pace))
      this.#bequests.set(pace, budgetsOf(pace.served.kind, pace.served.settings).concurrency);
    return this.#bequests.get(pace);
  }

  /** Undefined while the worker has no lease. */
  get lessee(): Lessee | undefined {
    const workerId = this.parts.membership.id;
    return workerId === undefined
      ? undefined
      : { workerId, quick: false, timed: this.runtime.events.isHeard };
  }

  accept(heirs: readonly Heir[], { workerId }: Lessee): void {
    const { capacity, dispatcher } = this.parts;
    const leasedAt = performance.now();
    dispatcher().accept(
      heirs.toSorted(inClaimOrder).map((heir) => {
        const { kind, queue } = heir;
        const pace = capacity.paceOf(kind)!;
        const pool = capacity.poolOf(queue)!;
        const weight = pace.weightIn(pool);
        pool.add(weight, 1);
        return heldStep(heir, { kind, queue, suspect: false, pace, pool }, workerId, weight, leasedAt);
      }),
    );
  }
}
