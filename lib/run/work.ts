import type { StepCall, WorkNode } from '../graph/definition.js';
import type { Json } from '../values/payload.js';
import type { NewStep } from './changes.js';
import type { Draft } from './draft.js';

/** Starts the step or the child run of a node, or of one of its items. */
export function startWork(draft: Draft, index: number, item: number, input: Json): void {
  const { step } = draft.node<WorkNode>(index);
  if (step) addStep(draft, index, item, step, input);
  else draft.environment.startChild(draft, index, item, input);
}

/** Starts work again that ran before a retry. A child run carries on from where it failed. */
export function restartWork(
  draft: Draft,
  index: number,
  item: number,
  input: Json,
  childRunId: string | null,
): void {
  const node = draft.node<WorkNode>(index);
  // A child that never started has no row to forget, and may write one in this very advance.
  if (!node.step && childRunId === null) return startWork(draft, index, item, input);
  draft.changes.forgotten.push({ runId: draft.run.id, node: index, item });
  if (node.step) {
    // Only a node that runs despite failures can have a different input the second time.
    addStep(draft, index, item, node.step, input, node.onDepFailure === 'cancel' ? 'resume' : 'restart');
  } else {
    draft.changes.messages.push({ runId: childRunId!, event: { type: 'retry', byParent: true } });
  }
}

/** `node` is `~index` for a compensation. */
export function addStep(
  draft: Draft,
  node: number,
  item: number,
  call: StepCall,
  input: Json,
  revive?: NewStep['revive'],
): void {
  const submitted = draft.progress.routing;
  draft.changes.steps.push({
    runId: draft.run.id,
    node,
    item,
    nodeId: draft.node(node < 0 ? ~node : node).id,
    kind: call.kind,
    queue: call.nodeRouting?.queue ?? submitted?.queue ?? call.routing.queue,
    priority: call.nodeRouting?.priority ?? submitted?.priority ?? call.routing.priority,
    input,
    context: draft.run.context,
    overrides: call.overrides,
    revive,
    workerId: undefined,
  });
}
