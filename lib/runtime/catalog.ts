import { Graph, isWorkNode } from '../graph/graph.js';
import type { Session } from '../store/connection/session.js';
import { readDefinition, storeDefinition } from '../store/runs/definitions.js';
import { FeatureUnsupportedError } from '../values/errors.js';

/** What this engine can do. A definition or an action that needs more is left to engines that have it. */
export const FEATURES: readonly string[] = [
  'child',
  'compensate',
  'condition',
  'deadline',
  'forEach',
  'pause',
  'sleep',
  'wait',
];

const MAX_GRAPHS = 1000;

/** Graphs by hash. Any process can advance any run, without the workflow's code. */
export class Catalog {
  readonly #graphs = new Map<string, Graph>();
  readonly #storing = new Map<string, Promise<void>>();

  constructor(private readonly features: () => readonly string[]) {}

  cached(hash: string): Graph | undefined {
    return this.#graphs.get(hash);
  }

  /** Throws FeatureUnsupportedError for a graph that this engine must not handle. */
  async load(session: Session, hash: string): Promise<Graph> {
    const cached = this.#graphs.get(hash);
    if (cached) return cached;
    const { workflow, features, definition } = (await readDefinition(session, hash))!;
    this.#checkFeatures(workflow, features);
    const children = new Map<string, Graph>();
    for (const { child } of definition.nodes.filter(isWorkNode)) {
      if (child) children.set(child.hash, await this.load(session, child.hash));
    }
    return this.#remember(new Graph(definition, children), hash);
  }

  /** Stores a graph and its children. Callers share one write, which keeps their order. */
  store(session: Session, graph: Graph): Promise<void> {
    let storing = this.#storing.get(graph.hash);
    if (!storing) {
      storing = this.storeUncommitted(session, graph)
        .then(() => void this.#remember(graph, graph.hash))
        .finally(() => this.#storing.delete(graph.hash));
      this.#storing.set(graph.hash, storing);
    }
    return storing;
  }

  /** For a session that may yet roll back, so nothing is remembered. */
  async storeUncommitted(session: Session, graph: Graph): Promise<void> {
    this.#checkFeatures(graph.name, graph.features);
    for (const child of graph.children.values()) await this.storeUncommitted(session, child);
    await storeDefinition(session, graph);
  }

  #checkFeatures(workflow: string, needed: readonly string[]): void {
    const lacking = needed.filter((feature) => !this.features().includes(feature));
    if (lacking.length === 0) return;
    throw new FeatureUnsupportedError(
      `Workflow "${workflow}" needs engine features that this version of Cyclone lacks: ${lacking.join(', ')}. ` +
        'Upgrade nestjs-cyclone in this process.',
    );
  }

  #remember(graph: Graph, hash: string): Graph {
    if (this.#graphs.size >= MAX_GRAPHS) this.#graphs.clear();
    this.#graphs.set(hash, graph);
    return graph;
  }
}
