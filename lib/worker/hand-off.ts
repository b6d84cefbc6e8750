import type { NewStep } from '../run/changes.js';
import { NO_ITEM } from '../run/run.js';
import type { HandOff, Reservation } from '../runtime/runtime.js';
import type { Address } from '../store/addresses.js';
import { INLINE_BYTES } from '../store/fragments.js';
import { initialState } from '../store/insert-changes.js';
import type { Backlog } from './backlog.js';
import type { Capacity, HeldStep, Pace, Pool } from './capacity.js';
import type { Dispatcher } from './dispatcher.js';
import type { Holdings } from './holdings.js';
import type { Membership } from './membership.js';
import { NO_PLACE } from './roster.js';

interface Parts {
  readonly backlog: Backlog;
  readonly capacity: Capacity;
  readonly holdings: Holdings;
  readonly membership: Membership;
  readonly dispatcher: Dispatcher;
  readonly onRoom: () => void;
  readonly onDoubt: () => void;
}

interface Reserved {
  readonly step: NewStep;
  readonly pace: Pace;
  readonly pool: Pool;
  readonly weight: number;
}

/** Lets a new step that this worker can start now be inserted already leased, which saves its claim. */
export class LocalHandOff implements HandOff {
  constructor(private readonly parts: Parts) {}

  reserve(steps: readonly NewStep[], fresh: boolean): Reservation | undefined {
    const { backlog, capacity, holdings, membership, dispatcher } = this.parts;
    const workerId = membership.id;
    if (steps.length === 0 || workerId === undefined || dispatcher.draining || holdings.isBackedUp)
      return undefined;
    const urgency = backlog.urgency();
    if (!urgency) return undefined;
    // A run that is under way may pass work of its own priority. New work and fan-out items wait behind any.
    const contended = new Set(
      [...urgency].flatMap(([queue, priority]) => (priority === -Infinity ? [] : capacity.poolOf(queue))),
    );
    const candidates = steps.filter((step) => initialState(step) === 'available');
    for (const { queue, priority } of candidates)
      urgency.set(queue, Math.min(urgency.get(queue) ?? priority, priority));

    const reserved: Reserved[] = [];
    for (const step of candidates) {
      const pace = capacity.paceOf(step.kind);
      const pool = capacity.poolOf(step.queue);
      if (!pace || !pool || step.priority > urgency.get(step.queue)!) continue;
      if ((fresh || step.item !== NO_ITEM) && contended.has(pool)) continue;
      const weight = pace.weightIn(pool);
      if (pace.needsClaim || step.revive || step.input.length > INLINE_BYTES || weight > pool.room) {
        contended.add(pool);
        continue;
      }
      pool.add(weight, 1);
      step.workerId = workerId;
      reserved.push({ step, pace, pool, weight });
    }
    if (reserved.length === 0) return undefined;
    const endLeasing = holdings.beginLeasing();
    return {
      close: (wasWritten, addresses = []) => {
        this.#close(reserved, workerId, wasWritten, addresses);
        endLeasing();
      },
    };
  }

  doubt(): void {
    this.parts.onDoubt();
  }

  #close(
    reserved: readonly Reserved[],
    workerId: number,
    wasWritten: (step: NewStep) => boolean,
    addresses: readonly Address[],
  ): void {
    const leasedAt = performance.now();
    const held: HeldStep[] = [];
    for (const { step, pace, pool, weight } of reserved) {
      if (!wasWritten(step)) {
        pool.add(weight, -1);
        step.workerId = undefined;
        continue;
      }
      held.push({
        runId: step.runId,
        address: addresses[held.length]!,
        node: step.node,
        item: step.item,
        workerId,
        generation: 1,
        nodeId: step.nodeId,
        kind: step.kind,
        queue: step.queue,
        attempts: 0,
        gate: null,
        input: step.input,
        context: step.context,
        overrides: step.overrides ?? null,
        suspect: false,
        pace,
        pool,
        leasedAt,
        waited: 0,
        weight,
        place: NO_PLACE,
      });
    }
    this.parts.dispatcher.accept(held);
    if (held.length < reserved.length) this.parts.onRoom();
  }
}
