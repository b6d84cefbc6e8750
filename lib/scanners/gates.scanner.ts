import { BUDGET_TYPES, budgetsOf, type Budgets } from '../flow/budgets.js';
import { isSequenceGate } from '../flow/sequences.js';
import type { News } from '../runtime/news.js';
import type { Runtime } from '../runtime/runtime.js';
import { GATES_DUE, postChecks, takeChecks } from '../store/admission/gate-checks.js';
import { MAX_RELEASED, readLines, releaseSteps, type WaitingLine } from '../store/admission/parked-steps.js';
import { admitNext } from '../store/admission/sequences.js';
import type { Session } from '../store/connection/session.js';
import { readLimits } from '../store/fleet/registrations.js';
import type { Scanner } from './scanner.js';

/** One pass stops releasing after this many steps. */
const MAX_RELEASED_IN_ALL = 10_000;
/** Milliseconds before a gate is examined again when one of its steps was locked. */
const LOCKED_DELAY = 100;

/** Admits the next run of each sequence, and releases steps parked at a limit as it gets room. */
export function gatesScanner(runtime: Runtime): Scanner {
  return {
    name: 'gates',
    nextDue: GATES_DUE,
    async scan() {
      const news = await runtime.db.transaction(async (session) => {
        const gates = await takeChecks(session);
        if (gates.length === 0) return undefined;
        const gathered = runtime.news();
        const sequences = gates.filter(isSequenceGate);
        const limits = gates.filter((gate) => !isSequenceGate(gate));
        if (sequences.length > 0) await examineSequences(session, sequences, gathered);
        if (limits.length > 0) await examineLimits(session, limits, gathered, runtime.clock.now());
        return gathered;
      });
      if (news) runtime.hints.publish(news);
      return news !== undefined;
    },
  };
}

async function examineSequences(session: Session, gates: readonly string[], news: News): Promise<void> {
  const { jobs, runs } = await admitNext(session, gates);
  if (runs > 0) news.addDue('inbox');
  for (const job of jobs) {
    if (job.state === 'available') news.addWork(job);
    if (job.state === 'scheduled') news.addDue('wait', job.runAt + 1);
  }
}

/**
 * Each kind and queue is offered all of its gate's room, so that one which is paused or unserved strands no other.
 * Releasing too many is safe: the claim enforces the limit, and parks the rest again.
 */
async function examineLimits(
  session: Session,
  gates: readonly string[],
  news: News,
  now: number,
): Promise<void> {
  const later = new Map<string, number>();
  const checkAt = (gate: string, time: number): unknown =>
    later.set(gate, Math.min(later.get(gate) ?? time, time));
  const releases: (WaitingLine & { count: number })[] = [];
  let total = 0;
  const lines = await readLines(session, gates);
  if (lines.length === 0) return;
  const kinds = await readLimits(session, [...new Set(lines.map(({ kind }) => kind))]);
  const budgets = new Map(kinds.map(({ kind, limits }) => [kind, budgetsOf(kind, limits ?? {})]));
  for (const line of lines) {
    const limit = limitAt(line.gate, budgets.get(line.kind));
    const room = limit === Infinity ? limit : Math.min(limit - line.used, MAX_RELEASED) - line.released;
    const count = Math.min(room, MAX_RELEASED, MAX_RELEASED_IN_ALL - total);
    if (count > 0) {
      releases.push({ ...line, count });
      total += count;
    }
    if (room > 0 && count < room) checkAt(line.gate, 0);
    else if (line.freesAt !== null) checkAt(line.gate, line.freesAt);
  }
  if (releases.length > 0) {
    for (const { gate, kind, queue, priority, skipped } of await releaseSteps(session, releases)) {
      if (priority !== null) news.addWork({ kind, queue, priority });
      if (skipped) checkAt(gate, now + LOCKED_DELAY);
    }
  }
  if (later.size > 0) await postChecks(session, later);
}

/** A gate that is no longer one of its kind's budgets holds nothing back. */
function limitAt(gate: string, budgets: Budgets = {}): number {
  const type = BUDGET_TYPES.find((each) => budgets[each] && gate.startsWith(budgets[each].prefix));
  return type ? budgets[type]!.limit : Infinity;
}
