import type { Halt } from './changes.js';
import { compensatorOf, mayCompensate } from './compensation.js';
import type { Draft } from './draft.js';
import type { CancelEvent, ControlEvent, Reply } from './events.js';
import { isFinal, Mark, type Ending, type Failure } from './run.js';

export const DEADLINE_FAILURE: Failure = {
  name: 'DeadlineExceededError',
  code: 'DEADLINE_EXCEEDED',
  message: 'The run passed its deadline.',
};

export function cancelFailure(reason = 'The run was cancelled.'): Failure {
  return { name: 'RunCancelledError', code: 'RUN_CANCELLED', message: reason };
}

export function control(draft: Draft, event: ControlEvent): Reply {
  if (event.type === 'retry') return retry(draft, event.byParent === true);
  if (isFinal(draft.state)) return 'already-finished';
  if (event.type === 'cancel') return cancel(draft, event);
  return event.type === 'pause' ? pause(draft) : resume(draft);
}

/** The halts to apply, in order. */
export function haltsOf(halt: Halt): Halt[] {
  return halt.type === 'stop' && halt.thenPause ? [halt, { type: 'pause' }] : [halt];
}

/** How a run passes a halt on to its children. */
export function eventForChildren(halt: Halt): ControlEvent {
  if (halt.type !== 'stop') return halt;
  return { type: 'cancel', compensate: halt.compensate, reason: halt.reason, byParent: true };
}

/** Ends all that has not started and halts the rest. The run itself ends once each step and child has reported. */
export function stop(draft: Draft, ending: Ending): void {
  const reason = ending.failure.message;
  draft.progress.ending = ending;
  draft.state = 'running';
  for (const index of draft.nodesMarked(Mark.pending, Mark.held, Mark.waiting)) {
    draft.drop(index, Mark.cancelled, reason);
  }
  const active = draft.nodesMarked(Mark.active);
  for (const index of active) draft.candidates.add(index);
  const awaited = ending.compensate ? active.filter((index) => compensatorOf(draft, index)) : [];
  draft.halt = { type: 'stop', compensate: ending.compensate, reason, awaited };
}

function cancel(draft: Draft, { compensate, reason, byParent }: CancelEvent): Reply {
  const { ending } = draft.progress;
  // The one way to change a run that is ending: give up its compensation.
  if (ending && (compensate || !ending.compensate)) {
    // A parent that has stopped waits for this child, and will never pass on a resume.
    return byParent && draft.state === 'paused' ? resume(draft) : 'already-ending';
  }
  stop(draft, { state: 'cancelled', failure: cancelFailure(reason), ...ending, compensate });
  return 'applied';
}

function pause(draft: Draft): Reply {
  if (draft.state === 'paused') return 'already-paused';
  // All that a run that is ending can still start is a compensation, its own or a descendant's.
  if (draft.progress.ending && !mayCompensate(draft)) return 'already-ending';
  draft.state = 'paused';
  setHalt(draft, 'pause');
  return 'applied';
}

function resume(draft: Draft): Reply {
  if (draft.state !== 'paused') return 'not-paused';
  draft.state = 'running';
  setHalt(draft, 'resume');
  for (const index of draft.nodesMarked(Mark.held, Mark.waiting, Mark.active)) draft.candidates.add(index);
  return 'applied';
}

/** The later of a pause and a resume replaces the earlier, but neither may replace a stop. */
function setHalt(draft: Draft, type: 'pause' | 'resume'): void {
  draft.halt = draft.halt?.type === 'stop' ? { ...draft.halt, thenPause: type === 'pause' } : { type };
}

function retry(draft: Draft, byParent: boolean): Reply {
  const { progress } = draft;
  // A parent also revives a child that was cancelled, since that is what failed the parent.
  if (draft.state !== 'failed' && !(byParent && isFinal(draft.state))) return 'not-failed';
  if (draft.run.parent && !byParent) return 'has-parent';
  if (progress.compensation) return 'compensated';

  const recovered = recoveredNodes(draft);
  draft.reopened = draft.nodesMarked(Mark.failed, Mark.cancelled).filter((index) => !recovered.has(index));
  for (const index of draft.reopened) {
    draft.setMark(index, Mark.pending);
    draft.candidates.add(index);
    delete progress.failures?.[index];
  }
  draft.state = 'running';
  draft.undoMarks = null;
  if (progress.sequenced) progress.blocked = true;
  Object.assign(progress, { retried: true, ending: undefined, deadlineAt: undefined, undoing: undefined });
  return 'applied';
}

/**
 * The failed and cancelled nodes that a completed `recover` node has absorbed. What the result
 * needs cannot be absorbed: a run that completes has its result, unless that was skipped.
 */
export function recoveredNodes(draft: Draft): Set<number> {
  const { nodes, definition } = draft.graph;
  const recoverers = draft
    .nodesMarked(Mark.completed)
    .filter((index) => nodes[index]!.onDepFailure === 'recover');
  const recovered = failuresBehind(draft, recoverers);
  if (definition.result !== undefined && isBroken(draft, definition.result)) {
    for (const index of [definition.result, ...failuresBehind(draft, [definition.result])])
      recovered.delete(index);
  }
  return recovered;
}

function failuresBehind(draft: Draft, starts: readonly number[]): Set<number> {
  const found = new Set<number>();
  const queue = [...starts];
  for (const index of queue) {
    for (const dependency of draft.graph.dependencies[index]!) {
      if (!isBroken(draft, dependency) || found.has(dependency)) continue;
      found.add(dependency);
      queue.push(dependency);
    }
  }
  return found;
}

function isBroken(draft: Draft, index: number): boolean {
  return draft.mark(index) === Mark.failed || draft.mark(index) === Mark.cancelled;
}
