import type { Runtime } from '../runtime/runtime.js';
import { readUsage } from '../store/admission/budgets.js';
import {
  lockCandidates,
  writeAdmission,
  type Admission,
  type Candidate,
  type Starts,
} from '../store/admission/claim-limited.js';
import { MAX_RELEASED } from '../store/admission/parked-steps.js';
import { isLockTimeout } from '../store/connection/failures.js';
import type { Ask, ClaimedRow, Lessee } from '../store/steps/claim-steps.js';
import { BUDGET_TYPES, budgetsOf, type Budgets } from './budgets.js';

/** The most steps that one claim looks at beyond those that it wants. */
const MAX_REACH = 4000;
/** A frozen process may be holding a budget. Other kinds should not wait for it. */
const LOCK_TIMEOUT = 250;

/** How far a claim got in one stream. */
interface Reached {
  readonly last?: Pick<Candidate, 'priority' | 'position'>;
  readonly exhausted: boolean;
}

export interface Claimed {
  /** Each ask's steps. */
  readonly rows: readonly ClaimedRow[][];
  /** One for each ask, where the rows alone do not tell. */
  readonly reached?: readonly Reached[];
}

/**
 * Claims steps that have limits. Under the locks of their budgets it leases those that fit, and parks those that
 * do not, out of the claim index, until the gates scanner lets them back in.
 */
export class LimitedClaim {
  /** By kind. It grows while steps are being parked, so that a saturated key is soon out of the way. */
  readonly #reach = new Map<string, number>();

  constructor(private readonly runtime: Runtime) {}

  async claim(lessee: Lessee, wanted: readonly Ask[]): Promise<Claimed> {
    const { db, registry, hints } = this.runtime;
    const asks = wanted.map((ask) => ({
      ...ask,
      ...budgetsOf(ask.kind, registry.served.get(ask.kind)!.settings),
    }));
    const widened = asks.map((ask) => ({ ...ask, count: ask.count + (this.#reach.get(ask.kind) ?? 0) }));
    const found = await db
      .transaction(
        async (session) => {
          const candidates = await lockCandidates(session, widened);
          if (candidates.length === 0) return undefined;
          const gates = new Set(
            candidates.flatMap((step) => BUDGET_TYPES.flatMap((type) => step[type] ?? [])),
          );
          const usage = await readUsage(session, [...gates]);
          const admission = admit(candidates, asks, new Map(usage.map(({ gate, used }) => [gate, used])));
          return {
            candidates,
            admission,
            rows: await writeAdmission(session, lessee, asks, admission),
          };
        },
        { lockTimeout: LOCK_TIMEOUT },
      )
      .catch((error: unknown) => {
        if (!isLockTimeout(error)) throw error;
        return undefined;
      });
    if (!found) return { rows: asks.map(() => []), reached: asks.map(() => ({ exhausted: true })) };

    const { candidates, admission, rows } = found;
    if (admission.checks.length > 0) {
      const news = this.runtime.news();
      news.addDue('gates');
      hints.publish(news);
    }
    const parked = admission.parked.map(({ step }) => step);
    const handled = new Set([...admission.leased, ...parked]);
    const reached = widened.map(({ kind, count }, index): Reached => {
      const isOwn = ({ ask }: Candidate): boolean => ask === index + 1;
      this.#reach.set(kind, Math.min(parked.filter(isOwn).length * 4, MAX_REACH));
      const own = candidates.filter(isOwn);
      const firstLeft = own.findIndex((step) => !handled.has(step));
      return firstLeft === -1
        ? { last: own.at(-1), exhausted: own.length < count }
        : { last: own[firstLeft - 1], exhausted: false };
    });
    return { rows, reached };
  }
}

/** The oldest go first, whatever their kind, so that kinds which share a budget cannot starve one another. */
function admit(
  candidates: readonly Candidate[],
  asks: readonly (Ask & Budgets)[],
  used: Map<string, number>,
): Admission {
  const leased: Candidate[] = [];
  const parked: Admission['parked'][number][] = [];
  const starts = new Map<string, Starts>();
  const checks = new Set<string>();
  const slots = asks.map(({ count }) => count);
  for (const step of candidates.toSorted(byAge)) {
    const ask = asks[step.ask - 1]!;
    const types = BUDGET_TYPES.filter((type) => step[type] !== null);
    const full = types.find((type) => used.get(step[type]!)! >= ask[type]!.limit);
    if (full) {
      parked.push({ step, gate: step[full]! });
      // Whatever makes room may have been examined before this commits.
      checks.add(step[full]!);
    } else if (slots[step.ask - 1]!-- > 0) {
      leased.push(step);
      for (const type of types) used.set(step[type]!, used.get(step[type]!)! + 1);
      const gate = step.rateLimit;
      if (gate !== null) {
        const { count = 0, per = 0 } = starts.get(gate) ?? {};
        starts.set(gate, { gate, count: count + 1, per: Math.max(per, ask.rateLimit!.per!) });
      }
    } else {
      continue;
    }
    // Running in the room that it was released for changes nothing, unless that room is given out in parts.
    const fillsRoom =
      !full && step.gate === step.concurrency && (ask.concurrency?.limit ?? 0) <= MAX_RELEASED;
    if (step.gate !== null && !fillsRoom) checks.add(step.gate);
  }
  return { leased, parked, starts: [...starts.values()], checks: [...checks] };
}

function byAge(a: Candidate, b: Candidate): number {
  return (
    a.priority - b.priority || (a.runId < b.runId ? -1 : a.runId > b.runId ? 1 : a.position - b.position)
  );
}
