import { compileWorkflow, type CompiledWorkflow } from '../graph/compile.js';
import { declaring } from '../graph/declaring.js';
import { nameOfKind } from '../graph/kind.js';
import {
  mergeOptions,
  resolveStep,
  settingsOf,
  type StepDeclaration,
  type StepSettings,
} from '../graph/step.js';
import type { WorkflowDeclaration, WorkflowTarget } from '../graph/workflow.js';
import type { EngineOptions } from '../options.js';
import type { RegisteredKind } from '../store/fleet/registrations.js';
import { DefinitionError } from '../values/errors.js';
import type { Handler, ServedKind } from './handler.js';

interface RegisteredWorkflow {
  readonly declaration: WorkflowDeclaration;
  readonly source: string;
  readonly instance?: object;
}

/** The steps and workflows that this process knows. */
export class Registry {
  readonly served = new Map<string, ServedKind>();
  readonly workflows = new Map<string, RegisteredWorkflow>();
  /** From the `declare` option. */
  readonly declared = new Map<string, StepDeclaration | string>();
  #elsewhere = new Map<string, RegisteredKind>();
  #settings = new WeakMap<StepDeclaration, StepSettings>();
  readonly #compiled = new WeakMap<WorkflowDeclaration, CompiledWorkflow>();
  readonly #overrides: Map<string, StepDeclaration['options']>;

  constructor({ steps = {}, declare = [] }: Pick<EngineOptions, 'steps' | 'declare'>) {
    this.#overrides = new Map(Object.entries(steps));
    for (const [kind, options] of this.#overrides) declaring(`steps["${kind}"]`, () => settingsOf(options));
    for (const step of declare.map(resolveStep)) this.declared.set(kindOfStep(step), step);
  }

  addHandler(handler: Handler): void {
    const ownKind = handler.declaration.kind;
    const merged = this.optionsFor(handler.declaration);
    const settings = settingsOf(merged);
    const upgrades = new Map(Object.entries(merged.upgradeFrom ?? {}));
    for (const kind of [ownKind, ...(merged.aliases ?? []), ...upgrades.keys()]) {
      const rival = this.served.get(kind)?.handler;
      if (rival) {
        throw new DefinitionError(
          `Kind "${kind}" has two handlers: ${rival.source} and ${handler.source}. Rename one, or give it a version.`,
        );
      }
      this.served.set(kind, {
        kind,
        handler,
        settings:
          nameOfKind(kind) === nameOfKind(ownKind)
            ? settings
            : withBudgetsNamed(settings, nameOfKind(ownKind)),
        upgrade: upgrades.get(kind),
      });
    }
  }

  /** A step's options with the `steps` overrides laid over them. */
  optionsFor({ kind, options }: StepDeclaration): StepDeclaration['options'] {
    return mergeOptions(options, this.#overrides.get(kind));
  }

  addWorkflow(declaration: WorkflowDeclaration, source: string, instance?: object): void {
    const known = this.workflows.get(declaration.name);
    if (known && known.declaration !== declaration) {
      throw new DefinitionError(
        `Workflow "${declaration.name}" is defined twice: by ${known.source} and by ${source}. Rename one.`,
      );
    }
    this.workflows.set(declaration.name, { declaration, source, instance: instance ?? known?.instance });
  }

  /** Takes in what workers have registered in the database, so that producers route as the workers expect. */
  learn(kinds: readonly RegisteredKind[]): void {
    this.#elsewhere = new Map(kinds.map((registered) => [registered.kind, registered]));
    this.#settings = new WeakMap();
  }

  knows(kind: string): boolean {
    return this.served.has(kind) || this.declared.has(kind) || this.#elsewhere.has(kind);
  }

  /** Kinds that the `steps` option names but nothing here or in the database has: most likely typos. */
  unmatchedOverrides(): string[] {
    return [...this.#overrides.keys()].filter((kind) => !this.knows(kind));
  }

  /** A step's settings as a producer needs them. A handler here decides; else the declaration, then the database. */
  settingsFor(step: StepDeclaration | string): StepSettings {
    const kind = kindOfStep(step);
    const served = this.served.get(kind);
    // An old kind's input has the old shape, which the handler's schema does not describe.
    if (served)
      return served.upgrade ? { ...served.settings, input: optionsOf(step).input } : served.settings;
    const declaration = typeof step === 'string' ? (this.declared.get(kind) ?? step) : step;
    if (typeof declaration === 'string') return this.#combine(kind, {});
    if (!this.#settings.has(declaration))
      this.#settings.set(declaration, this.#combine(kind, declaration.options));
    return this.#settings.get(declaration)!;
  }

  compile(target: WorkflowTarget): CompiledWorkflow {
    return compileWorkflow(target, {
      routingOf: (step) => this.settingsFor(step).routing,
      workflowNamed: (name) => this.workflows.get(name)?.declaration,
      instanceOf: (declaration) => {
        const registered = this.workflows.get(declaration.name);
        return registered?.declaration === declaration ? registered.instance : undefined;
      },
      cache: this.#compiled,
    });
  }

  compileAll(): CompiledWorkflow[] {
    return [...this.workflows.values()].map(({ declaration }) => this.compile(declaration));
  }

  #combine(kind: string, options: StepDeclaration['options']): StepSettings {
    const { queue, priority, limits } = this.#elsewhere.get(kind) ?? {};
    // A worker's registration has its own overrides applied, so it is nearer the truth than a shared declaration.
    const registered = mergeOptions(options, { queue, priority, ...limits });
    return settingsOf(mergeOptions(registered, this.#overrides.get(kind)));
  }
}

export function kindOfStep(step: StepDeclaration | string): string {
  return typeof step === 'string' ? step : step.kind;
}

/** The kinds of a step's former names draw on its own budgets. */
function withBudgetsNamed(settings: StepSettings, name: string): StepSettings {
  const { concurrency, rateLimit } = settings;
  return {
    ...settings,
    ...(concurrency && { concurrency: { name, ...concurrency } }),
    ...(rateLimit && { rateLimit: { name, ...rateLimit } }),
  };
}

function optionsOf(step: StepDeclaration | string): StepDeclaration['options'] {
  return typeof step === 'string' ? {} : step.options;
}
