import type { StepEvent } from '../events.js';
import { CANCELLED, type Outcome } from '../run/outcome.js';
import { runStateOf, stepIdOf } from '../run/run.js';
import { commit, type Commit, type Committed, type EndedStep } from '../store/commit.js';
import type { Session } from '../store/connection/session.js';
import { inspectLeases, type LeasedStep } from '../store/steps/leases.js';
import { requeueSteps, type RequeuedStep } from '../store/steps/requeue-steps.js';
import type { News } from './news.js';

export interface Report extends Pick<EndedStep, 'bequest'> {
  readonly step: LeasedStep;
  readonly outcome: Outcome;
  /** Milliseconds that the handler ran. */
  readonly duration?: number;
}

type Alongside = Pick<Commit, 'updates' | 'lessee' | 'insist'>;

export interface Recorded extends Pick<Committed, 'lost' | 'addresses' | 'heirs'> {
  /** How many outcomes came from a lease that no longer stands. */
  readonly stale: number;
}

/**
 * Writes outcomes under the fence, for the worker, the sweep and transactional steps alike. `updates` are
 * written with the verdicts that they were planned from; any other verdict reaches its run through the inbox.
 */
export async function recordOutcomes(
  session: Session,
  reports: readonly Report[],
  news: News,
  alongside: Alongside = {},
): Promise<Recorded> {
  const ended = reports.filter((report): report is Report & EndedStep => report.outcome.state !== 'requeued');
  const requeued = reports.filter(
    (report): report is Report & RequeuedStep => report.outcome.state === 'requeued',
  );
  const refused: Report[] = [];
  const {
    lost = [],
    addresses = [],
    heirs = [],
  } = ended.length > 0 ? await end(session, ended, alongside, news, refused) : {};
  if (requeued.length > 0) await requeue(session, requeued, news, refused);
  if (refused.length === 0) return { lost, addresses, heirs, stale: 0 };

  // A lease that still stands was refused only because its row changed meanwhile, by a pause, a cancel or progress.
  const leases = await inspectLeases(
    session,
    refused.map(({ step }) => step),
  );
  const again = refused.flatMap((report, index): Report[] => {
    const lease = leases[index];
    if (!lease) return [];
    const stopped = lease.halt === 'cancel' && report.outcome.state === 'requeued';
    const step = { ...report.step, address: lease.address };
    return [{ ...report, step, outcome: stopped ? CANCELLED : report.outcome }];
  });
  const { stale } = await recordOutcomes(session, again, news);
  return { lost, addresses, heirs, stale: stale + refused.length - again.length };
}

async function end(
  session: Session,
  ended: readonly (Report & EndedStep)[],
  { updates = [], lessee, insist }: Alongside,
  news: News,
  refused: Report[],
): Promise<Committed> {
  const committed = await commit(session, { ended, updates, lessee, insist });
  const unwritten = new Set(committed.refused);
  const advanced = new Set(updates.map(({ run }) => run.id));
  if (committed.gated) news.addDue('gates');
  if (committed.lost.length > 0) news.addDue('inbox');
  ended.forEach((report) => {
    if (unwritten.size > 0 && unwritten.has(report)) return void refused.push(report);
    const { step, outcome } = report;
    if (news.wantsEvents) news.events.push(stepEvent(`step.${outcome.state}`, report));
    if (outcome.state !== 'cancelled') news.addOutcome(step.queue, outcome.state);
    if (step.nodeId === null)
      news.addFinished(step.runId, step.kind, runStateOf(outcome.state), outcome.error);
    else if (!advanced.has(step.runId)) news.addDue('inbox');
  });
  return committed;
}

async function requeue(
  session: Session,
  requeued: readonly (Report & RequeuedStep)[],
  news: News,
  refused: Report[],
): Promise<void> {
  const written = new Map((await requeueSteps(session, requeued)).map((row) => [row.index, row]));
  requeued.forEach((report, index) => {
    const row = written.get(index);
    if (!row) return void refused.push(report);
    const { step, outcome } = report;
    if (row.state === 'available')
      news.addWork({ kind: step.kind, queue: step.queue, priority: row.priority });
    if (row.state === 'scheduled') news.addDue('wait', row.runAt + 1);
    if (row.gated) news.addDue('gates');
    if (outcome.cause === 'retry') news.addOutcome(step.queue, 'retried');
    if (news.wantsEvents && outcome.cause === 'retry') news.events.push(stepEvent('step.failed', report));
    if (news.wantsEvents && outcome.cause === 'reclaim')
      news.events.push(stepEvent('step.reclaimed', report));
  });
}

export function stepEvent(
  type: StepEvent['type'],
  { step, outcome, duration }: Partial<Report> & Pick<Report, 'step'>,
): StepEvent {
  const { runId, nodeId, kind, queue, attempts } = step;
  const stepId = stepIdOf(step, nodeId);
  return { type, runId, stepId, nodeId, kind, queue, attempt: attempts + 1, duration, error: outcome?.error };
}
