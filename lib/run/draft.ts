import type { GraphNode } from '../graph/definition.js';
import type { Graph } from '../graph/graph.js';
import { decode, type Json } from '../values/payload.js';
import type { Changes, Halt, NodeRecord } from './changes.js';
import type { Fact, Facts, Need } from './facts.js';
import { Mark, NO_ITEM, type Failure, type Progress, type Run, type RunState } from './run.js';

/** What the rules take from outside. */
export interface Environment {
  readonly now: number;
  readonly maxPayloadBytes: number;
  readonly newId: () => string;
  /** Makes a child run inside the parent's changes. */
  readonly startChild: (parent: Draft, node: number, item: number, input: Json) => void;
}

/** Thrown to leave a rule that lacks a fact. One instance, since making a stack trace costs more than the rule. */
const FACT_MISSING = new Error('A fact is missing');

/** A run while one advance changes it. The run and the facts that it was made from stay as they are. */
export class Draft {
  state: RunState;
  marks: string;
  undoMarks: string | null;
  readonly progress: Progress;
  /** Nodes whose dependencies have changed. */
  readonly candidates = new Set<number>();
  readonly needs: Need[] = [];
  /** Outputs that this advance learned of. */
  readonly outputs = new Map<number, Json>();
  halt?: Halt;
  /** Nodes that a retry has put back. */
  reopened?: number[];
  #decoded?: Map<Json, unknown>;

  constructor(
    readonly graph: Graph,
    readonly run: Run,
    private readonly facts: Facts,
    readonly environment: Environment,
    readonly changes: Required<Changes>,
  ) {
    this.state = run.state;
    this.marks = run.marks;
    this.undoMarks = run.undoMarks;
    this.progress = Object.keys(run.progress).length === 0 ? {} : structuredClone(run.progress);
  }

  node<N extends GraphNode = GraphNode>(index: number): N {
    return this.graph.nodes[index] as N;
  }

  mark(index: number): Mark {
    return this.marks[index] as Mark;
  }

  setMark(index: number, mark: Mark): void {
    this.marks = withMark(this.marks, index, mark);
  }

  nodesMarked(...marks: Mark[]): number[] {
    const found: number[] = [];
    for (let index = 0; index < this.marks.length; index++) {
      if (marks.includes(this.mark(index))) found.push(index);
    }
    return found;
  }

  /** Ends a node whose history row exists already. */
  end(index: number, mark: Mark, failure?: Failure): void {
    this.setMark(index, mark);
    if (this.progress.timers) delete this.progress.timers[index];
    if (failure) (this.progress.failures ??= {})[index] = { ...failure, nodeId: this.node(index).id };
    for (const dependent of this.graph.dependents[index]!) this.candidates.add(dependent);
  }

  complete(index: number, output: Json): void {
    this.outputs.set(index, output);
    this.#record(index, { state: 'completed', output });
    this.end(index, Mark.completed);
  }

  fail(index: number, error: Failure): void {
    this.#record(index, { state: 'discarded', error });
    this.end(index, Mark.failed, error);
  }

  drop(index: number, mark: typeof Mark.cancelled | typeof Mark.skipped, reason: string): void {
    this.#record(index, { state: 'cancelled', reason });
    this.end(index, mark);
  }

  /** Gives a fact, or notes the need for it and leaves the rule that `attempt` is running. */
  fact<N extends Need>(need: N): Fact<N> {
    if (this.lacks(need)) throw FACT_MISSING;
    return this.#known(need)!;
  }

  /** Notes a need without leaving the rule, so that many facts are asked for at once. */
  lacks(need: Need): boolean {
    if (this.#known(need) !== undefined) return false;
    this.needs.push(need);
    return true;
  }

  /** Runs one rule. If it lacks a fact the others still run, so that one read serves them all. */
  attempt(rule: () => void): void {
    try {
      rule();
    } catch (error) {
      if (error !== FACT_MISSING) throw error;
    }
  }

  decoded(json: Json): unknown {
    this.#decoded ??= new Map();
    if (!this.#decoded.has(json)) this.#decoded.set(json, decode(json));
    return this.#decoded.get(json);
  }

  toRun(): Run {
    const { id, definition, revision, context, parent } = this.run;
    const { state, marks, undoMarks, progress } = this;
    return { id, definition, revision: revision + 1, state, marks, undoMarks, progress, context, parent };
  }

  #known<N extends Need>(need: N): Fact<N> | undefined {
    const fresh = need.type === 'output' ? this.outputs.get(need.node) : undefined;
    return (fresh as Fact<N> | undefined) ?? this.facts.get(need);
  }

  #record(index: number, result: Pick<NodeRecord, 'state' | 'output' | 'error' | 'reason'>): void {
    const node = this.node(index);
    this.changes.records.push({
      runId: this.run.id,
      node: index,
      item: NO_ITEM,
      nodeId: node.id,
      kind: node.type === 'step' ? node.step.kind : null,
      child:
        node.type === 'child'
          ? { runId: null, workflow: node.child.name, needsResult: node.child.needsResult }
          : undefined,
      ...result,
    });
  }
}

export function withMark(marks: string, index: number, mark: Mark): string {
  return marks.slice(0, index) + mark + marks.slice(index + 1);
}
