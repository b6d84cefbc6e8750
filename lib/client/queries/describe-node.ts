import type { Graph } from '../../graph/graph.js';
import { Mark, NO_ITEM, OPEN_MARKS, type StepState } from '../../run/run.js';
import type { NodeRows, RunSnapshot } from '../../store/queries/read-snapshots.js';
import type { StepRow } from '../../store/queries/step-rows.js';
import { toDate } from '../../values/date.js';
import { describeStep, whyStepWaits } from './describe-step.js';
import type { ItemCounts, NodeDescription, StepDescription, WaitingFor } from './description.js';

/** The state of a node that has no row to say it. */
const STATE_OF_MARK: Record<Mark, StepState> = {
  [Mark.pending]: 'pending',
  [Mark.held]: 'paused',
  [Mark.active]: 'waiting',
  [Mark.waiting]: 'waiting',
  [Mark.completed]: 'completed',
  [Mark.failed]: 'discarded',
  [Mark.cancelled]: 'cancelled',
  [Mark.skipped]: 'cancelled',
};

const PAUSED_RUN: WaitingFor = { type: 'paused-run' };

/** Reads a workflow run's nodes from its graph, its marks and its rows. */
export class NodeDescriber {
  readonly #rows: Map<number, NodeRows>;

  constructor(
    private readonly run: RunSnapshot,
    private readonly graph: Graph,
  ) {
    this.#rows = new Map(run.nodes?.map((rows) => [rows.node, rows]));
  }

  describe(index: number): NodeDescription {
    const node = this.graph.nodes[index]!;
    const mark = this.run.marks![index] as Mark;
    const own = this.#ownRow(index, mark);
    const step = describeStep(this.run.id, node, own ?? this.#standIn(index, mark));
    return {
      ...step,
      waitingFor: own ? step.waitingFor : this.#whyNodeWaits(index, mark),
      type: node.type,
      dependsOn: this.#idsOf(this.graph.dependencies[index]!),
      skipped: mark === Mark.skipped,
      items: this.#items(index),
      compensation: this.#compensation(index),
    };
  }

  /** `index` is negative for a compensation. */
  #ownRow(index: number, mark: Mark): StepRow | undefined {
    if (mark === Mark.pending || mark === Mark.held) return undefined;
    const { live, finished } = this.#rows.get(index)!;
    if (live?.item === NO_ITEM) return live;
    return this.run.children.find(({ node }) => node === index) ?? finished ?? undefined;
  }

  /** A node that a retry has reopened still shows the errors and the child of its earlier try. */
  #standIn(index: number, mark: Mark): StepRow {
    const { errors, childRunId } = this.#rows.get(index)!.finished ?? {};
    const awaitsChild = mark === Mark.active && this.graph.nodes[index]?.type === 'child';
    const state = awaitsChild ? 'waiting_child' : STATE_OF_MARK[mark];
    return { node: index, item: NO_ITEM, state, errors, childRunId, createdAt: null };
  }

  #whyNodeWaits(index: number, mark: Mark): WaitingFor | null {
    if (!OPEN_MARKS.test(mark)) return null;
    const node = this.graph.nodes[index]!;
    const { progress, state, marks } = this.run;
    const dependency = this.#awaited(this.graph.dependencies[index]!, marks!);
    if (mark === Mark.pending && dependency) return dependency;
    if (state === 'paused') return PAUSED_RUN;
    if (mark === Mark.pending) {
      if (progress.startAt !== null) return { type: 'time', until: new Date(progress.startAt) };
      return progress.blocked ? { type: 'sequence' } : null;
    }
    const until = toDate(progress.timers?.[index]);
    if (node.type === 'wait') return { type: 'signal', name: node.signal, until };
    if (node.type === 'sleep') return { type: 'time', until: until! };
    if (node.type === 'child') return { type: 'child', runId: null };
    const items = this.#items(index);
    return items && this.#awaitedItems(index, items.total - items.completed - items.failed);
  }

  #items(index: number): ItemCounts | null {
    const fanOut = this.run.progress.fanOuts?.[index];
    if (!fanOut) return null;
    const { total, completed, failed, open } = fanOut;
    return { total, completed, failed, open, running: this.#rows.get(index)!.runningItems ?? 0 };
  }

  #compensation(index: number): StepDescription | null {
    const { id, marks, undoMarks, progress, state } = this.run;
    const node = this.graph.nodes[index]!;
    const didWork = marks![index] === Mark.completed || Boolean(progress.fanOuts?.[index]?.completed);
    if (undoMarks === null || !('compensate' in node && node.compensate) || !didWork) return null;
    const mark = undoMarks[index] as Mark;
    const own = this.#ownRow(~index, mark);
    if (own) return describeStep(id, node, own);
    const step = describeStep(id, node, this.#standIn(~index, mark));
    if (!OPEN_MARKS.test(mark)) return step;
    const waitingFor =
      this.#awaited(this.graph.dependents[index]!, undoMarks) ??
      (state === 'paused' ? PAUSED_RUN : this.#awaitedItems(~index, progress.undoing?.[index]?.open ?? 0));
    return { ...step, waitingFor };
  }

  #awaited(nodes: readonly number[], marks: string): WaitingFor | undefined {
    const open = nodes.filter((index) => OPEN_MARKS.test(marks[index]!));
    return open.length > 0 ? { type: 'dependency', nodeIds: this.#idsOf(open) } : undefined;
  }

  #awaitedItems(index: number, remaining: number): WaitingFor {
    const { live, runningItems } = this.#rows.get(index)!;
    return { type: 'items', remaining, blockedBy: live && !runningItems ? whyStepWaits(live) : null };
  }

  #idsOf(nodes: readonly number[]): string[] {
    return nodes.map((index) => this.graph.nodes[index]!.id);
  }
}
