import type { GraphNode } from '../../graph/definition.js';
import { isWorkNode } from '../../graph/graph.js';
import { NO_ITEM, stepIdOf } from '../../run/run.js';
import type { StepRow } from '../../store/queries/step-rows.js';
import { toPayload } from '../../store/sql.js';
import { toDate } from '../../values/date.js';
import { decode } from '../../values/payload.js';
import type { Payloads, StepDescription, WaitingFor } from './description.js';

/** `node` is absent for a plain job. */
export function describeStep(runId: string, node: GraphNode | undefined, row: StepRow): StepDescription {
  const work = node && isWorkNode(node) ? node : undefined;
  const undoes = row.node < 0;
  return {
    stepId: stepIdOf({ runId, node: row.node, item: row.item }, node?.id ?? null),
    nodeId: node?.id ?? null,
    item: row.item === NO_ITEM ? null : row.item,
    role: undoes ? 'compensation' : 'node',
    kind: row.kind ?? (undoes ? work?.compensate : work?.step)?.kind ?? null,
    state: row.state,
    attempt: row.attempt ?? 0,
    reclaims: row.reclaims ?? 0,
    errors: (row.errors ?? []).map((error) => ({ ...error, at: new Date(error.at) })),
    waitingFor: whyStepWaits(row),
    reason: row.reason ?? null,
    ...(row.progress ? { progress: decode(row.progress) } : {}),
    queue: row.queue ?? null,
    priority: row.priority ?? null,
    childRunId: row.childRunId ?? null,
    childWorkflow: (undoes ? undefined : work?.child?.name) ?? null,
    createdAt: toDate(row.createdAt),
    startedAt: toDate(row.startedAt),
    finishedAt: toDate(row.finishedAt),
    ...payloadsOf(row),
  };
}

/** Where several things hold a step up, this is the one that has to change first. */
export function whyStepWaits(row: StepRow): WaitingFor | null {
  const { state, kind, queue } = row;
  if (state === 'waiting_child') return { type: 'child', runId: row.childRunId ?? null };
  if (state === 'paused') return { type: 'paused-run' };
  if (state === 'scheduled') return { type: 'time', until: new Date(row.runAt!) };
  if ((state !== 'pending' && state !== 'available') || !kind || !queue) return null;
  if (row.blocked) return { type: 'sequence' };
  if (row.queuePaused) return { type: 'paused-queue', queue };
  if (!row.served) return { type: 'no-worker', kind, queue };
  return state === 'pending' ? { type: 'limit' } : { type: 'slot', queue };
}

export function payloadsOf(row: Pick<StepRow, 'input' | 'output'>): Payloads {
  const payloads: { input?: unknown; output?: unknown; omitted?: ('input' | 'output')[] } = {};
  for (const field of ['input', 'output'] as const) {
    const stored = row[field];
    if (stored === '') (payloads.omitted ??= []).push(field);
    else if (stored !== undefined) payloads[field] = decode(toPayload(stored));
  }
  return payloads;
}
