import { RELEASE } from '../run/outcome.js';
import type { StepKey } from '../run/run.js';
import { Loop, sleep } from '../runtime/loop.js';
import { recordOutcomes } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import { listLeases } from '../store/steps/in-place.js';
import { inspectLeases, leasesOf } from '../store/steps/leases.js';
import { StepAbortedError } from '../values/errors.js';
import { SLOT } from './capacity.js';
import type { Dispatcher } from './dispatcher.js';
import type { Holdings } from './holdings.js';
import type { Membership } from './membership.js';

const CANCEL_INTERVAL = 400;
const MAX_RECONCILE_INTERVAL = 15_000;

interface Parts {
  readonly holdings: Holdings;
  readonly membership: Membership;
  readonly dispatcher: Dispatcher;
}

/** Compares what the worker believes it holds with what the database says, in both directions. */
export class Auditor {
  /** Aborts handlers whose steps were cancelled, and lists the leases of steps that have turned out slow. */
  readonly cancels: Loop;
  /** Hands back steps that were leased by a statement whose reply was lost. */
  readonly strays: Loop;

  constructor(
    private readonly runtime: Runtime,
    private readonly parts: Parts,
  ) {
    this.cancels = new Loop('Checking for cancels', runtime.log, () => this.#checkRunning());
    this.strays = new Loop('Reconciling leases', runtime.log, () => this.#releaseStrays());
  }

  async #checkRunning(): Promise<number> {
    const { dispatcher } = this.parts;
    const attempts = dispatcher.running.list();
    if (attempts.length === 0) return CANCEL_INTERVAL;
    const leases = await inspectLeases(
      this.runtime.db,
      attempts.map(({ step }) => step),
    );
    attempts.forEach((attempt, index) => {
      if (!dispatcher.running.has(attempt)) return;
      const lease = leases[index];
      if (!lease) dispatcher.abandon(attempt, new StepAbortedError('cancelled'));
      // Its run still wants the outcome, because a success would have to be compensated.
      if (lease?.halt === 'cancel') attempt.abort(new StepAbortedError('cancelled'));
    });
    const slow = attempts.filter(
      (attempt, index) =>
        leases[index]?.inPlace && attempt.step.weight === SLOT && dispatcher.running.has(attempt),
    );
    if (slow.length > 0)
      await listLeases(
        this.runtime.db,
        slow.map(({ step }) => step),
      );
    return CANCEL_INTERVAL;
  }

  async #releaseStrays(): Promise<number> {
    const { holdings, membership } = this.parts;
    const { db, hints, settings } = this.runtime;
    const interval = Math.min(settings.worker.lease / 2, MAX_RECONCILE_INTERVAL);
    if (membership.id === undefined) return interval;
    const leased = await leasesOf(db, membership.id);
    // A row that is not held yet may belong to a reply that is still on its way.
    const underWay = [...holdings.leasing];
    while (underWay.some((statement) => holdings.leasing.has(statement))) await sleep(5);

    const held = new Set(holdings.steps.list().map(keyOf));
    const strays = leased.filter((step) => !held.has(keyOf(step)));
    if (strays.length === 0) return interval;
    // Most have simply finished since they were read; the fence refuses those.
    const news = this.runtime.news();
    await recordOutcomes(
      db,
      strays.map((step) => ({ step, outcome: RELEASE })),
      news,
    );
    hints.publish(news);
    return interval;
  }
}

function keyOf({ runId, node, item }: StepKey): string {
  return `${runId} ${node} ${item}`;
}
