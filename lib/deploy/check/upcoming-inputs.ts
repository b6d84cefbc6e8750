import type { Expression, ForEachNode, WorkNode } from '../../graph/definition.js';
import { dataExpressionsOf, expressionsOf, nodesIn } from '../../graph/expression.js';
import { isWorkNode, type Graph } from '../../graph/graph.js';
import { draftOf, type Surroundings } from '../../run/advance.js';
import type { Draft } from '../../run/draft.js';
import { bindShared, evaluate, isSkipped, valueOf } from '../../run/evaluate.js';
import { Facts, type Need } from '../../run/facts.js';
import { Mark, OPEN_MARKS, type Run } from '../../run/run.js';
import { CycloneError } from '../../values/errors.js';
import { encode, type Json } from '../../values/payload.js';
import type { Path } from './fields.js';
import type { ExpectedInput } from './input-judge.js';

export interface UpcomingInput extends ExpectedInput {
  readonly kind: string;
}

const NULL: Expression = { op: 'literal', value: 'null' };

/** The inputs that a run will build from here on, as far as its literals, input and finished outputs decide them. */
export class Forecast {
  readonly #draft: Draft;

  constructor(
    graph: Graph,
    run: Run,
    private readonly facts: Facts,
    private readonly surroundings: Surroundings,
    private readonly isWanted: (kind: string) => boolean,
  ) {
    this.#draft = draftOf(graph, run, facts, surroundings);
  }

  /** What must be among the facts before `inputs` is called. */
  needs(): Need[] {
    const draft = this.#draft;
    const ahead = this.#nodesAhead();
    if (ahead.length === 0) return [];
    const outputs = new Set([
      ...ahead,
      ...nodesIn(ahead.flatMap((index) => dataExpressionsOf(draft.node(index)))),
    ]);
    const finished = [...outputs].filter((node) => draft.mark(node) === Mark.completed);
    return [{ type: 'input' }, ...finished.map((node) => ({ type: 'output' as const, node }))];
  }

  *inputs(): Generator<UpcomingInput> {
    for (const index of this.#nodesAhead()) {
      try {
        yield* this.#inputsOf(this.#draft.node<WorkNode>(index), index);
      } catch (error) {
        // An input that cannot be built fails its node on every build alike.
        if (!(error instanceof CycloneError)) throw error;
      }
    }
  }

  #nodesAhead(): number[] {
    const { graph } = this.#draft;
    return graph.nodes.flatMap((node, index) => {
      if (!isWorkNode(node)) return [];
      const kinds = node.step ? [node.step.kind] : graph.children.get(node.child!.hash)!.kinds;
      return (this.#hasWorkAhead(index) && kinds.some(this.isWanted)) || this.#mayCompensate(index)
        ? [index]
        : [];
    });
  }

  #hasWorkAhead(index: number): boolean {
    const draft = this.#draft;
    const mark = draft.mark(index);
    if (mark === Mark.active) return draft.node(index).type === 'forEach' && !draft.progress.ending;
    return OPEN_MARKS.test(mark);
  }

  #mayCompensate(index: number): boolean {
    const draft = this.#draft;
    const { compensate } = draft.node<WorkNode>(index);
    if (!compensate || !this.isWanted(compensate.kind)) return false;
    const mark = draft.mark(index);
    return (
      (mark === Mark.completed || OPEN_MARKS.test(mark)) &&
      (draft.undoMarks?.[index] ?? Mark.pending) === Mark.pending
    );
  }

  *#inputsOf(node: WorkNode, index: number): Generator<UpcomingInput> {
    if (this.#willBeSkipped(node)) return;
    const draft = this.#draft;
    const items = node.type === 'forEach' ? this.#itemsOf(node) : undefined;
    const unknown: Path[] = [];
    const known = this.#knownPart(node.input, items !== undefined, [], unknown);
    const template = items ? bindShared(draft, known) : known;
    const firstAhead = this.#hasWorkAhead(index) ? (draft.progress.fanOuts?.[index]?.next ?? 0) : Infinity;
    const compensates = this.#mayCompensate(index);
    for (const [position, item] of (items ?? [undefined]).entries()) {
      if (position < firstAhead && !compensates) continue;
      const json = evaluate(draft, template, encode(item, 'item', Infinity));
      if (position >= firstAhead) yield* this.#workOf(node, { json, unknown });
      if (compensates) yield this.#compensationOf(node, index, json, unknown);
    }
  }

  *#workOf({ step, child }: WorkNode, input: Required<ExpectedInput>): Generator<UpcomingInput> {
    if (step) {
      if (this.isWanted(step.kind) && !input.unknown.some((path) => path.length === 0))
        yield { kind: step.kind, ...input };
      return;
    }
    const graph = this.#draft.graph.children.get(child!.hash)!;
    const run = {
      ...this.#draft.run,
      marks: Mark.pending.repeat(graph.nodes.length),
      undoMarks: null,
      progress: {},
    };
    const facts = input.unknown.length === 0 ? new Facts().set({ type: 'input' }, input.json) : new Facts();
    yield* new Forecast(graph, run, facts, this.surroundings, this.isWanted).inputs();
  }

  #compensationOf(node: WorkNode, index: number, input: Json, unknown: readonly Path[]): UpcomingInput {
    const output = node.type === 'forEach' ? undefined : this.facts.get({ type: 'output', node: index });
    return {
      kind: node.compensate!.kind,
      json: `{"input":${input},"output":${output ?? 'null'}}`,
      unknown: [...unknown.map((path) => ['input', ...path]), ...(output === undefined ? [['output']] : [])],
    };
  }

  #itemsOf({ items }: ForEachNode): unknown[] | undefined {
    if (!this.#isKnown(items, false)) return undefined;
    const list = valueOf(this.#draft, items);
    return Array.isArray(list) ? list : [];
  }

  #willBeSkipped(node: WorkNode): boolean {
    const draft = this.#draft;
    if (expressionsOf(node).some((expression) => isSkipped(draft, expression))) return true;
    const is = (condition: Expression | undefined, expected: boolean): boolean =>
      condition !== undefined &&
      this.#isKnown(condition, false) &&
      (valueOf(draft, condition) ?? false) === expected;
    return is(node.when, false) || is(node.unless, true);
  }

  /** The expression with null for each part that cannot be known yet, whose path goes into `unknown`. */
  #knownPart(expression: Expression, hasItem: boolean, path: Path, unknown: Path[]): Expression {
    if (this.#isKnown(expression, hasItem)) return expression;
    const part = (of: Expression, key: string | number): Expression =>
      this.#knownPart(of, hasItem, [...path, key], unknown);
    switch (expression.op) {
      case 'object':
        return { op: 'object', fields: expression.fields.map(([key, field]) => [key, part(field, key)]) };
      case 'join':
      case 'fromAll':
      case 'array':
        return { op: 'array', of: expression.of.map(part) };
      default:
        unknown.push(path);
        return NULL;
    }
  }

  #isKnown(expression: Expression, hasItem: boolean): boolean {
    switch (expression.op) {
      case 'literal':
        return true;
      case 'input':
        return this.facts.get({ type: 'input' }) !== undefined;
      case 'item':
        return hasItem;
      case 'node':
        return !OPEN_MARKS.test(this.#draft.mark(expression.node));
      case 'object':
        return expression.fields.every(([, field]) => this.#isKnown(field, hasItem));
      default:
        return [expression.of].flat().every((operand) => this.#isKnown(operand, hasItem));
    }
  }
}
