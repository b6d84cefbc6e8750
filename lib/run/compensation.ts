import type { StepCall } from '../graph/definition.js';
import { withMark, type Draft } from './draft.js';
import type { EndedEvent } from './events.js';
import { WINDOW } from './fan-out.js';
import { Mark, NO_ITEM, OPEN_MARKS, type Progress } from './run.js';
import { addStep } from './work.js';

export function compensatorOf(draft: Draft, index: number): StepCall | undefined {
  const node = draft.node(index);
  return 'compensate' in node ? node.compensate : undefined;
}

/** Whether a run that is ending has something to undo, or may come to have, in itself or in a descendant. */
export function mayCompensate(draft: Draft): boolean {
  if (draft.undoMarks !== null) return true;
  if (!draft.progress.ending!.compensate) return false;
  return draft.graph.nodes.some((node, index) => {
    if (draft.mark(index) !== Mark.active) return undosOf(draft, index) > 0;
    const child = 'child' in node && node.child ? draft.graph.children.get(node.child.hash) : undefined;
    return compensatorOf(draft, index) ?? child?.features.includes('compensate');
  });
}

/** How many steps it takes to undo what a node has done. */
function undosOf(draft: Draft, index: number): number {
  if (!compensatorOf(draft, index)) return 0;
  return draft.progress.fanOuts?.[index]?.completed ?? (draft.mark(index) === Mark.completed ? 1 : 0);
}

const BEST_TO_WORST: readonly Progress['compensation'][] = [undefined, 'ran', 'cancelled', 'failed'];

/** Keeps the worst outcome that it has seen. */
export function noteCompensation({ progress }: Draft, outcome: Progress['compensation']): void {
  if (BEST_TO_WORST.indexOf(outcome) > BEST_TO_WORST.indexOf(progress.compensation))
    progress.compensation = outcome;
}

/** A run in which no compensation ever started has none to show, and can still be retried. */
function noteGivenUp(draft: Draft): void {
  if (draft.progress.compensation) noteCompensation(draft, 'cancelled');
}

export function onCompensationEnded(draft: Draft, { node, state }: EndedEvent): void {
  const undoing = draft.progress.undoing?.[~node];
  if (!undoing) return;
  undoing.open--;
  if (state === 'completed') {
    undoing.completed++;
  } else if (state === 'discarded') {
    undoing.failed++;
    noteCompensation(draft, 'failed');
  }
}

/**
 * Undoes completed work, each node after all that depend on it, and says whether all is done.
 * A compensation that fails is recorded, and the others still run.
 */
export function compensate(draft: Draft): boolean {
  if (draft.undoMarks === null) {
    if (!draft.graph.compensates) return true;
    if (!draft.progress.ending!.compensate) {
      if (draft.graph.nodes.some((_, index) => undosOf(draft, index) > 0)) noteGivenUp(draft);
      return true;
    }
    draft.undoMarks = Mark.pending.repeat(draft.marks.length);
  }
  // Dependents come later in a graph, so one pass from the end carries a finished undo all the way back.
  for (let index = draft.marks.length - 1; index >= 0; index--) {
    const isOpen = (node: number): boolean => OPEN_MARKS.test(draft.undoMarks![node]!);
    if (!isOpen(index) || draft.graph.dependents[index]!.some(isOpen)) continue;
    draft.attempt(() => {
      draft.undoMarks = withMark(draft.undoMarks!, index, undoNode(draft, index));
    });
  }
  return !OPEN_MARKS.test(draft.undoMarks);
}

function undoNode(draft: Draft, index: number): Mark {
  const node = draft.node(index);
  const undos = undosOf(draft, index);
  if (undos === 0) return Mark.skipped;

  const undoing = ((draft.progress.undoing ??= {})[index] ??= {
    from: NO_ITEM,
    open: 0,
    completed: 0,
    failed: 0,
  });
  const limit = node.type === 'forEach' ? Math.min(node.concurrency ?? WINDOW, WINDOW) : 1;
  if (!draft.progress.ending!.compensate) undoing.from = undefined;
  if (undoing.from !== undefined && undoing.open < limit && draft.state !== 'paused') {
    const page = draft.fact({ type: 'ended', node: index, completed: true, from: undoing.from });
    undoing.from = undefined;
    for (const { item, input, output } of page.slice(0, limit - undoing.open)) {
      addStep(draft, ~index, item, compensatorOf(draft, index)!, `{"input":${input},"output":${output}}`);
      noteCompensation(draft, 'ran');
      undoing.open++;
      if (item !== NO_ITEM) undoing.from = item + 1;
    }
  }
  if (undoing.open > 0) return Mark.active;
  if (undoing.from !== undefined) return undoing.from === NO_ITEM ? Mark.pending : Mark.active;
  if (undoing.failed > 0) return Mark.failed;
  if (undoing.completed === undos) return Mark.completed;
  noteGivenUp(draft);
  return Mark.cancelled;
}
