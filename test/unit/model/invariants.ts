import assert from 'node:assert/strict';
import type { WorkNode } from '../../../lib/graph/definition.js';
import type { Graph } from '../../../lib/graph/graph.js';
import type { Changes } from '../../../lib/run/changes.js';
import { isFinal, Mark, NO_ITEM, OPEN_MARKS, type StepKey } from '../../../lib/run/run.js';
import { decode } from '../../../lib/values/payload.js';
import { keyOf, type Rows } from './rows.js';

const ROW_STATES: Record<string, string> = { c: 'completed', f: 'discarded', x: 'cancelled', s: 'cancelled' };

/** What must hold of each step and child that has just been written. */
export function checkStarts(rows: Rows, { steps = [], runs = [] }: Changes) {
  for (const step of steps) (step.node < 0 ? checkCompensation : checkWork)(rows, step);
  for (const { run } of runs) if (run.parent) checkWork(rows, run.parent);
  for (const { runId } of steps) {
    assert.notEqual(rows.runs.get(runId)!.run.state, 'paused', 'a step starts in a paused run');
  }
}

function checkWork(rows: Rows, { runId, node }: StepKey) {
  const { run, graph } = rows.runs.get(runId)!;
  const { onDepFailure, ...definition } = graph.nodes[node]!;
  assert(!run.progress.ending, 'work starts in a run that is ending');
  for (const dependency of graph.dependencies[node]!) {
    const mark = run.marks[dependency]!;
    assert(!OPEN_MARKS.test(mark) && rows.nodeRow(runId, dependency), `${node} starts before ${dependency}`);
    const isBroken = mark === Mark.failed || mark === Mark.cancelled;
    assert(!isBroken || onDepFailure !== 'cancel', `${node} starts though ${dependency} failed`);
  }
  const open =
    rows.stepsOf(runId).filter((step) => step.node === node).length +
    rows.openChildrenOf(runId).filter(({ parent, state }) => parent!.node === node && !isFinal(state)).length;
  const limit = definition.type === 'forEach' ? (definition.concurrency ?? Infinity) : 1;
  assert(open <= limit, `${node} has ${open} under way`);
}

function checkCompensation(rows: Rows, step: StepKey) {
  const { runId, item } = step;
  const { run, graph } = rows.runs.get(runId)!;
  const undone = rows.history.get(keyOf({ runId, node: ~step.node, item }));
  assert(run.progress.ending?.compensate, 'a run compensates unasked');
  assert.equal(undone?.state, 'completed', 'work that did not complete is compensated');
  assert(!rows.history.has(keyOf(step)), 'work is compensated twice');
  assert.deepEqual(decode(rows.live.get(keyOf(step))!.input), {
    ...(decode(`{"input":${rows.inputOf(undone)},"output":${undone.output}}`) as object),
  });
  for (const later of descendantsOf(graph, ~step.node)) {
    assert(isUndone(rows, runId, later), `${~step.node} is compensated before ${later}, which depends on it`);
  }
}

function descendantsOf(graph: Graph, node: number) {
  const found = new Set(graph.dependents[node]);
  for (const index of found) for (const dependent of graph.dependents[index]!) found.add(dependent);
  return found;
}

function isUndone(rows: Rows, runId: string, node: number) {
  if (!(rows.runs.get(runId)!.graph.nodes[node] as WorkNode).compensate) return true;
  return rows
    .workOf(runId, node)
    .every(
      ({ state, item }) => state !== 'completed' || rows.history.has(keyOf({ runId, node: ~node, item })),
    );
}

/** What the history says of a node's compensation. */
function undoMarkOf(rows: Rows, runId: string, node: number) {
  const done = rows.workOf(runId, node).filter(({ state }) => state === 'completed');
  if (done.length === 0 || !(rows.runs.get(runId)!.graph.nodes[node] as WorkNode).compensate)
    return Mark.skipped;
  const undos = done.map(({ item }) => rows.history.get(keyOf({ runId, node: ~node, item }))?.state);
  if (undos.includes('discarded')) return Mark.failed;
  return undos.every((state) => state === 'completed') ? Mark.completed : Mark.cancelled;
}

/** What must hold of a run at the moment that it ends. */
export function checkEnd(rows: Rows, runId: string) {
  const { run, graph } = rows.runs.get(runId)!;
  assert.deepEqual(rows.stepsOf(runId), [], 'a run ends with live steps');
  assert(
    rows.openChildrenOf(runId).every(({ state }) => isFinal(state)),
    'a run ends before its child',
  );
  graph.nodes.forEach((node, index) => {
    const mark = run.marks[index]!;
    const row = rows.nodeRow(runId, index);
    assert(row && !OPEN_MARKS.test(mark), `${index} has not ended`);
    // A child that was cancelled by itself fails its node.
    if (!row.childRunId || row.state !== 'cancelled') assert.equal(row.state, ROW_STATES[mark]);
    if (run.progress.ending?.compensate) assert(isUndone(rows, runId, index), `${index} is not compensated`);
    if (run.undoMarks)
      assert.equal(run.undoMarks[index], undoMarkOf(rows, runId, index), `the undo of ${index}`);
    if (node.type !== 'forEach' || mark !== Mark.completed) return;
    const items = rows.workOf(runId, index).filter(({ item }) => item !== NO_ITEM);
    assert.equal(items.length, run.progress.fanOuts![index]!.total, `${index} left items out`);
    assert(node.onItemFailure === 'continue' || items.every(({ state }) => state === 'completed'));
  });
  if (run.state !== 'completed') return;
  const recovers = graph.nodes.some(({ onDepFailure }) => onDepFailure === 'recover');
  assert(recovers || /^[cs]*$/.test(run.marks), 'a run completes despite a failure');
  const { result } = graph.definition;
  assert(result === undefined || /[cs]/.test(run.marks[result]!), 'a run completes without its result');
}
