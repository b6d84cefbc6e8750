import { DefinitionError } from '../values/errors.js';
import type { Definition, GraphNode, WorkNode } from './definition.js';
import { consumedNodes, expressionsOf, nodesIn } from './expression.js';
import { contentHash, fingerprint } from './fingerprint.js';

/** A definition, with everything that the engine asks of it worked out once. Nodes are known by index. */
export class Graph {
  readonly name: string;
  readonly nodes: readonly GraphNode[];
  /** Identifies the whole content. The definition is stored under it. */
  readonly hash: string;
  /** Identifies the topology. */
  readonly defVersion: string;
  /** The graphs of this one's own child nodes, by hash. */
  readonly children: ReadonlyMap<string, Graph>;
  readonly dependencies: readonly (readonly number[])[];
  readonly dependents: readonly (readonly number[])[];
  /** Whether a node's output is read as data, or is the result. */
  readonly consumed: readonly boolean[];
  readonly roots: readonly number[];
  /** Whether some node of this graph has a compensator. */
  readonly compensates: boolean;
  /** Every kind that a run may need, through children and compensations too. Sorted. */
  readonly kinds: readonly string[];
  /** Every engine feature that a run may need, through children too. Sorted. */
  readonly features: readonly string[];
  private readonly indexes: ReadonlyMap<string, number>;

  /** `known` holds at least the graphs of this definition's children, by hash. */
  constructor(
    readonly definition: Definition,
    known: ReadonlyMap<string, Graph>,
  ) {
    const { name, nodes, result, deadline } = definition;
    const work = nodes.filter(isWorkNode);
    const consumed = consumedNodes(nodes, result);
    this.name = name;
    this.nodes = nodes;
    this.hash = contentHash(definition);
    this.defVersion = fingerprint(definition);
    this.indexes = new Map(nodes.map(({ id }, index) => [id, index]));
    this.children = pickChildren(work, known);
    this.dependencies = nodes.map((node) => nodesIn(expressionsOf(node)));
    this.dependents = reverse(this.dependencies);
    this.consumed = nodes.map((_, index) => consumed.has(index));
    this.roots = this.dependencies.flatMap((edges, index) => (edges.length === 0 ? [index] : []));
    this.compensates = work.some((node) => node.compensate);

    const children = [...this.children.values()];
    this.kinds = sortedSet([
      ...work.flatMap((node) => [node.step?.kind, node.compensate?.kind]),
      ...children.flatMap((child) => child.kinds),
    ]);
    this.features = sortedSet([
      ...nodes.map((node) => node.type !== 'step' && node.type),
      nodes.some((node) => node.when ?? node.unless) && 'condition',
      children.length > 0 && 'child',
      this.compensates && 'compensate',
      deadline !== undefined && 'deadline',
      ...children.flatMap((child) => child.features),
    ]);
  }

  /** A node's index, or -1. */
  indexOf(nodeId: string): number {
    return this.indexes.get(nodeId) ?? -1;
  }
}

export function isWorkNode(node: GraphNode): node is WorkNode {
  return node.type !== 'wait' && node.type !== 'sleep';
}

function pickChildren(nodes: readonly WorkNode[], known: ReadonlyMap<string, Graph>): Map<string, Graph> {
  const children = new Map<string, Graph>();
  for (const { id, child } of nodes) {
    if (!child) continue;
    const graph = known.get(child.hash);
    if (!graph)
      throw new DefinitionError(
        `Node "${id}" needs definition ${child.hash} of "${child.name}", which is missing.`,
      );
    children.set(child.hash, graph);
  }
  return children;
}

function reverse(edges: readonly (readonly number[])[]): number[][] {
  const reversed = edges.map((): number[] => []);
  edges.forEach((targets, source) => {
    for (const target of targets) reversed[target]?.push(source);
  });
  return reversed;
}

function sortedSet(names: readonly (string | false | undefined)[]): string[] {
  return [...new Set(names)].filter((name) => typeof name === 'string').toSorted();
}
