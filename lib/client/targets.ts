import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Graph } from '../graph/graph.js';
import { resolveStep, type StepDeclaration, type StepSettings, type StepTarget } from '../graph/step.js';
import { resolveWorkflow, type WorkflowTarget } from '../graph/workflow.js';
import { kindOfStep } from '../registry/registry.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Session } from '../store/connection/session.js';
import { readKinds, readWorkflowHash } from '../store/fleet/registrations.js';
import { UnknownKindError, UnknownWorkflowError } from '../values/errors.js';

export interface JobTarget {
  readonly kind: string;
  readonly settings: StepSettings;
}

export interface GraphTarget {
  readonly graph: Graph;
  readonly schema?: StandardSchemaV1;
}

/** How long what other workers registered is trusted, in milliseconds. */
const REGISTRATIONS_TTL = 10_000;

/**
 * Turns what a caller names into what a run is made from. Each method answers at once when it can, since a
 * wait costs more than the rest of an enqueue. `inside` is a transaction that any read or write has to join.
 */
export class Targets {
  /** The signal schemas of each workflow that this process has code for, by definition. */
  readonly #signalSchemas = new Map<string, ReadonlyMap<string, StandardSchemaV1>>();
  readonly #ready = new WeakMap<object, GraphTarget>();
  #learnedAt = -Infinity;
  #learning?: Promise<void>;

  constructor(private readonly runtime: Runtime) {}

  job(target: StepTarget, inside?: Session): JobTarget | Promise<JobTarget> {
    const { registry } = this.runtime;
    const step = resolveStep(target);
    const kind = kindOfStep(step);
    const resolved = (): JobTarget => {
      this.#checkKnown(step);
      return { kind, settings: registry.settingsFor(step) };
    };
    const isFresh = performance.now() - this.#learnedAt < REGISTRATIONS_TTL && !this.#isUnknown(step);
    return registry.served.has(kind) || isFresh ? resolved() : this.learn(inside).then(resolved);
  }

  workflow(target: WorkflowTarget, inside?: Session): GraphTarget | Promise<GraphTarget> {
    const named = resolveWorkflow(target);
    const declaration =
      typeof named === 'string' ? this.runtime.registry.workflows.get(named)?.declaration : named;
    if (!declaration) return this.#stored(named as string, inside ?? this.runtime.calls);
    return this.#ready.get(declaration) ?? this.#compiled(declaration, inside);
  }

  /** Undefined where this process lacks the workflow's code, or its wait has no schema. */
  signalSchema(graph: Graph, signal: string): StandardSchemaV1 | undefined {
    const { registry } = this.runtime;
    const schemas =
      this.#signalSchemas.get(graph.name) ??
      (registry.workflows.has(graph.name) ? registry.compile(graph.name).signalSchemas : undefined);
    return schemas?.get(signal);
  }

  /** Reads what workers have registered. Callers share one read, which keeps their order. */
  learn(inside?: Session): Promise<void> {
    const read = async (session: Session): Promise<void> => {
      this.runtime.registry.learn(await readKinds(session));
      this.#learnedAt = performance.now();
    };
    if (inside) return read(inside);
    return (this.#learning ??= read(this.runtime.calls).finally(() => (this.#learning = undefined)));
  }

  async #compiled(declaration: Exclude<WorkflowTarget, string>, inside?: Session): Promise<GraphTarget> {
    const { registry, catalog, calls } = this.runtime;
    const compiled = registry.compile(declaration);
    if (compiled.steps.some((step) => this.#isUnknown(step))) await this.learn(inside);
    for (const step of compiled.steps) this.#checkKnown(step);
    const family = new Set([compiled]);
    for (const { graph, signalSchemas, children } of family) {
      this.#signalSchemas.set(graph.name, signalSchemas);
      for (const child of children) family.add(child);
    }
    const target = { graph: compiled.graph, schema: compiled.declaration.options.input };
    if (inside) {
      await catalog.storeUncommitted(inside, target.graph);
    } else {
      await catalog.store(calls, target.graph);
      this.#ready.set(declaration, target);
    }
    return target;
  }

  async #stored(name: string, session: Session): Promise<GraphTarget> {
    const hash = await readWorkflowHash(session, name);
    if (hash === undefined) throw new UnknownWorkflowError(name);
    return { graph: await this.runtime.catalog.load(session, hash) };
  }

  /** A declaration vouches for its kind; a bare string may be a typo. */
  #isUnknown(step: StepDeclaration | string): step is string {
    return typeof step === 'string' && !this.runtime.registry.knows(step);
  }

  #checkKnown(step: StepDeclaration | string): void {
    if (this.#isUnknown(step)) throw new UnknownKindError(step);
  }
}
