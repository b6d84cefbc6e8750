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

/** A failure, once seen, is never overwritten. */
export function noteCompensation(draft: Draft, outcome: Progress['compensation']): void {
  if (outcome && draft.progress.compensation !== 'failed') draft.progress.compensation = outcome;
}

export function onCompensationEnded(draft: Draft, event: EndedEvent): void {
  const undoing = draft.progress.undoing?.[~event.node];
  if (!undoing) return;
  undoing.open--;
  if (event.state === 'completed') return;
  undoing.failed++;
  noteCompensation(draft, 'failed');
}

/**
 * Undoes completed work, each node after all that depend on it, and says whether all is done.
 * A compensation that fails is recorded, and the others still run.
 */
export function compensate(draft: Draft): boolean {
  if (draft.undoMarks === null) {
    if (!draft.progress.ending!.compensate || !draft.graph.compensates) return true;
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
  const compensator = compensatorOf(draft, index);
  const didWork =
    draft.mark(index) === Mark.completed || (draft.progress.fanOuts?.[index]?.completed ?? 0) > 0;
  if (!compensator || !didWork) return Mark.skipped;

  const undoing = ((draft.progress.undoing ??= {})[index] ??= { from: NO_ITEM, open: 0, failed: 0 });
  const limit = node.type === 'forEach' ? Math.min(node.concurrency ?? WINDOW, WINDOW) : 1;
  if (!draft.progress.ending!.compensate) undoing.from = undefined;
  if (undoing.from !== undefined && undoing.open < limit && draft.state !== 'paused') {
    const page = draft.fact({ type: 'ended', node: index, completed: true, from: undoing.from });
    undoing.from = undefined;
    for (const { item, input, output } of page.slice(0, limit - undoing.open)) {
      addStep(draft, ~index, item, compensator, `{"input":${input},"output":${output}}`);
      noteCompensation(draft, 'ran');
      undoing.open++;
      if (item !== NO_ITEM) undoing.from = item + 1;
    }
  }
  if (undoing.open > 0) return Mark.active;
  if (undoing.from !== undefined) return undoing.from === NO_ITEM ? Mark.pending : Mark.active;
  return undoing.failed > 0 ? Mark.failed : Mark.completed;
}
