import type { Expression, GraphNode } from '../graph/definition.js';
import { expressionsOf } from '../graph/expression.js';
import { CycloneError, InvalidArgumentError } from '../values/errors.js';
import type { Draft } from './draft.js';
import { evaluate, isSkipped, valueOf } from './evaluate.js';
import type { EndedEvent } from './events.js';
import { continueFanOut, onItemEnded, startFanOut } from './fan-out.js';
import { Mark, NO_ITEM, OPEN_MARKS, type Failure } from './run.js';
import { continueWait, startWait } from './waits.js';
import { restartWork, startWork } from './work.js';

/** Moves on every node that an event has touched, and every node that those free in turn. */
export function moveCandidates(draft: Draft): void {
  for (const index of draft.candidates) {
    draft.candidates.delete(index);
    draft.attempt(() => {
      try {
        move(draft, index);
      } catch (error) {
        // Run-time data that does not fit the graph fails its node, never the engine.
        if (!(error instanceof CycloneError)) throw error;
        draft.fail(index, briefly(error));
      }
    });
  }
}

export function onNodeEnded(draft: Draft, event: EndedEvent): void {
  if (draft.mark(event.node) !== Mark.active) return;
  if (event.item !== NO_ITEM) return onItemEnded(draft, event);
  if (event.state === 'completed') {
    if (event.output !== undefined) draft.outputs.set(event.node, event.output);
    draft.end(event.node, Mark.completed);
  } else if (event.state === 'cancelled' && draft.progress.ending) {
    draft.end(event.node, Mark.cancelled);
  } else {
    draft.end(
      event.node,
      Mark.failed,
      briefly(event.error ?? { name: 'Error', message: 'It was cancelled.' }),
    );
  }
}

function move(draft: Draft, index: number): void {
  const mark = draft.mark(index);
  if (mark === Mark.pending || mark === Mark.held) decide(draft, index);
  else if (mark === Mark.waiting) continueWait(draft, index);
  else if (mark === Mark.active && draft.node(index).type === 'forEach') continueFanOut(draft, index);
}

/** Skips, cancels or starts a node, once all that it depends on has ended. */
function decide(draft: Draft, index: number): void {
  const node = draft.node(index);
  let sawSkip = false;
  let sawFailure = false;
  for (const dependency of draft.graph.dependencies[index]!) {
    const mark = draft.mark(dependency);
    if (mark === Mark.completed) continue;
    if (OPEN_MARKS.test(mark)) return;
    if (mark === Mark.skipped) sawSkip = true;
    else sawFailure = true;
  }
  if (sawSkip && expressionsOf(node).some((expression) => isSkipped(draft, expression))) {
    return draft.drop(index, Mark.skipped, 'skipped: a node that it depends on was skipped');
  }
  if (sawFailure && node.onDepFailure === 'cancel') {
    return draft.drop(index, Mark.cancelled, 'a node that it depends on failed');
  }
  if (draft.state === 'paused') return draft.setMark(index, Mark.held);
  if ((node.when && !holds(draft, node, node.when)) || (node.unless && holds(draft, node, node.unless))) {
    return draft.drop(index, Mark.skipped, 'skipped: its condition did not hold');
  }
  start(draft, index, node);
}

function start(draft: Draft, index: number, node: GraphNode): void {
  if (node.type === 'wait' || node.type === 'sleep') return startWait(draft, index);
  if (node.type === 'forEach') return startFanOut(draft, index);
  const input = evaluate(draft, node.input);
  if (!draft.progress.retried) {
    startWork(draft, index, NO_ITEM, input);
  } else {
    const before =
      node.child && draft.fact({ type: 'ended', node: index, completed: false, from: NO_ITEM })[0];
    restartWork(draft, index, NO_ITEM, input, before?.childRunId ?? null);
  }
  draft.setMark(index, Mark.active);
}

function holds(draft: Draft, node: GraphNode, condition: Expression): boolean {
  const value = valueOf(draft, condition) ?? false;
  if (typeof value === 'boolean') return value;
  throw new InvalidArgumentError(
    `The condition of "${node.id}" must be a boolean or null, but is ${typeof value}.`,
  );
}

/** The run's row keeps only the headline of an error; the step's row has the stack and the causes. */
function briefly({ name, message, code }: Failure | CycloneError): Failure {
  return { name, message, code };
}
