import { NOTHING } from '../values/payload.js';
import type { NodeRecord } from './changes.js';
import { compensate, mayCompensate } from './compensation.js';
import { recoveredNodes } from './control.js';
import type { Draft } from './draft.js';
import { Mark, OPEN_MARKS, type FinalRunState, type ParentLink } from './run.js';

/** Once no node is open: decides how the run ends, compensates if it must, and tells the parent. */
export function finishIfDone(draft: Draft): void {
  const { progress } = draft;
  if (!OPEN_MARKS.test(draft.marks)) {
    if (!progress.ending && progress.failures) failUnlessRecovered(draft);
    if (!progress.ending || compensate(draft)) return finish(draft, progress.ending?.state ?? 'completed');
  }
  if (progress.ending && draft.state !== 'paused')
    draft.state = mayCompensate(draft) ? 'compensating' : 'running';
}

function failUnlessRecovered(draft: Draft): void {
  const recovered = recoveredNodes(draft);
  const culprit = draft.nodesMarked(Mark.failed).find((index) => !recovered.has(index));
  if (culprit === undefined) return;
  draft.progress.ending = { state: 'failed', compensate: true, failure: draft.progress.failures![culprit]! };
}

function finish(draft: Draft, state: FinalRunState): void {
  const { parent } = draft.run;
  draft.state = state;
  draft.halt = undefined;
  if (parent) draft.attempt(() => reportToParent(draft, parent));
}

/** A child ends as a step does: with a history row under its parent's node, and a message. */
function reportToParent(draft: Draft, { runId, node, item, nodeId, needsResult }: ParentLink): void {
  const result = childResult(draft, needsResult);
  const child = { runId: draft.run.id, workflow: draft.graph.name, needsResult };
  draft.changes.records.push({ runId, node, item, nodeId, kind: null, child, ...result });
  const { state, error } = result;
  draft.changes.messages.push({
    runId,
    event: { type: 'ended', node, item, state, error, compensation: draft.progress.compensation },
  });
}

function childResult(
  draft: Draft,
  needsResult: boolean,
): Pick<NodeRecord, 'state' | 'output' | 'error' | 'reason'> {
  const { ending } = draft.progress;
  const { result } = draft.graph.definition;
  if (ending?.state === 'failed') return { state: 'discarded', error: ending.failure };
  if (ending) return { state: 'cancelled', error: ending.failure, reason: ending.failure.message };
  if (result !== undefined && draft.mark(result) === Mark.completed) {
    return { state: 'completed', output: draft.fact({ type: 'output', node: result }) };
  }
  if (!needsResult) return { state: 'completed', output: NOTHING };
  const message = `The result node of "${draft.graph.name}" was skipped, but its parent needs the result.`;
  return { state: 'discarded', error: { name: 'NoOutputError', code: 'NO_OUTPUT', message } };
}
