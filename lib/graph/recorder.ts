import type { StandardSchemaV1 } from '@standard-schema/spec';
import { types } from 'node:util';
import { toMilliseconds } from '../values/duration.js';
import { InvalidArgumentError } from '../values/errors.js';
import { checkChoice, checkCount, checkName, checkOptions, LIMITS } from '../values/limits.js';
import { checkSchema } from '../values/schema.js';
import { show } from '../values/text.js';
import type { WorkflowTarget } from './builder.js';
import { declaring, given, ifGiven } from './declaring.js';
import type { ChildCall, Expression, GraphNode, Routing, StepCall } from './definition.js';
import type { Graph } from './graph.js';
import type {
  Compensator,
  ForEachOptions,
  NodeOptions,
  StepNodeOptions,
  WaitOptions,
} from './node-options.js';
import { type AnyRef, bind, bindingOf, reference, type Scope } from './reference.js';
import type { AttemptOptions, RoutingOptions } from './step-options.js';
import { readAttempts, readRouting } from './step-settings.js';
import type { StepTarget } from './step.js';

/** How the recorder learns about the steps and workflows that nodes name. */
export interface Targets {
  step(target: StepTarget): { readonly kind: string; readonly routing: Routing };
  child(target: WorkflowTarget): Graph;
  isWorkflow(target: StepTarget | WorkflowTarget): target is WorkflowTarget;
}

type NodeBase = Pick<GraphNode, 'id' | 'after' | 'when' | 'unless' | 'onDepFailure'>;
type EachOptions = StepNodeOptions & ForEachOptions & { readonly input?: (item: AnyRef) => unknown };

const ROUTING_OPTIONS = ['queue', 'priority'];
const ATTEMPT_OPTIONS = ['retry', 'timeout'];
const NODE_OPTIONS = ['after', 'when', 'unless', 'onDepFailure'];
const CHILD_OPTIONS = [...NODE_OPTIONS, ...ROUTING_OPTIONS, 'compensate'];
const STEP_OPTIONS = [...CHILD_OPTIONS, ...ATTEMPT_OPTIONS];
const EACH_OPTIONS = ['input', 'concurrency', 'onItemFailure'];
const WAIT_OPTIONS = [...NODE_OPTIONS, 'schema', 'timeout', 'onTimeout'];
const ON_FAILURE = ['fail', 'continue'] as const;

/** The `WorkflowBuilder` that `define` is given: it checks each call and records it as a node. */
export class Recorder {
  readonly input: AnyRef;
  readonly nodes: GraphNode[] = [];
  readonly signalSchemas = new Map<string, StandardSchemaV1>();
  private readonly ids = new Set<string>();
  private readonly scope: Scope;
  private closed = false;

  constructor(
    private readonly workflow: string,
    private readonly targets: Targets,
  ) {
    this.scope = {
      misuse: `it uses a reference from another workflow, "${workflow}". Pass the value as input.`,
    };
    this.input = reference({ expression: { op: 'input' }, scopes: [this.scope] });
  }

  step(id: string, step: StepTarget, input?: unknown, options: StepNodeOptions = {}): AnyRef {
    return this.add(id, options, STEP_OPTIONS, (base) => ({
      ...base,
      type: 'step',
      step: this.stepCall(step, options),
      input: this.expression(input, `the input of node "${id}"`),
      ...this.compensation(options.compensate),
    }));
  }

  child(id: string, workflow: WorkflowTarget, input?: unknown, options: StepNodeOptions = {}): AnyRef {
    return this.add(id, options, CHILD_OPTIONS, (base) => ({
      ...base,
      type: 'child',
      child: this.childCall(workflow, options),
      input: this.expression(input, `the input of node "${id}"`),
      ...this.compensation(options.compensate),
    }));
  }

  forEach(
    id: string,
    items: unknown,
    target: StepTarget | WorkflowTarget,
    options: EachOptions = {},
  ): AnyRef {
    const isWorkflow = this.targets.isWorkflow(target);
    return this.add(
      id,
      options,
      [...(isWorkflow ? CHILD_OPTIONS : STEP_OPTIONS), ...EACH_OPTIONS],
      (base) => {
        if (!Array.isArray(items) && !bindingOf(items)) {
          throw new InvalidArgumentError(
            `its items must be an array or a reference to one, but are ${show(items)}.`,
          );
        }
        return {
          ...base,
          type: 'forEach',
          ...(isWorkflow
            ? { child: this.childCall(target, options) }
            : { step: this.stepCall(target, options) }),
          items: this.expression(items, `the items of node "${id}"`),
          input: this.itemInput(id, options),
          onItemFailure: checkChoice(options.onItemFailure ?? 'fail', ON_FAILURE, 'onItemFailure'),
          ...given({
            concurrency: ifGiven(options.concurrency, (limit) => checkCount(limit, 'concurrency')),
          }),
          ...this.compensation(options.compensate),
        };
      },
    );
  }

  waitFor(id: string, signal: string, options: WaitOptions = {}): AnyRef {
    return this.add(id, options, WAIT_OPTIONS, (base) => {
      checkName(signal, "the signal's name");
      if (options.schema !== undefined) this.expectSignal(signal, options.schema);
      return {
        ...base,
        type: 'wait',
        signal,
        onTimeout: checkChoice(options.onTimeout ?? 'fail', ON_FAILURE, 'onTimeout'),
        ...given({ timeout: ifGiven(options.timeout, (timeout) => this.wait(timeout, 'timeout')) }),
      };
    });
  }

  sleep(id: string, duration: unknown, options: NodeOptions = {}): AnyRef {
    return this.add(id, options, NODE_OPTIONS, (base) => ({
      ...base,
      type: 'sleep',
      duration: this.wait(duration, 'the sleep'),
    }));
  }

  /** Ends the recording, and gives the index of the node that `define` returned. */
  close(returned: unknown): number | undefined {
    this.closed = true;
    if (types.isPromise(returned)) {
      // Its later calls are refused, which must not crash the process as well.
      returned.catch(() => undefined);
      throw new InvalidArgumentError(
        'define must not be async. It only describes the graph: await inside steps.',
      );
    }
    if (this.nodes.length === 0) throw new InvalidArgumentError('it has no nodes. Add one with w.step.');
    if (returned === undefined) return undefined;
    const result = bindingOf(returned) && this.expression(returned, 'the result');
    if (result?.op === 'node') return result.node;
    throw new InvalidArgumentError(
      'its result must be a node. Return what w.step, w.forEach, w.child or w.waitFor gave, or nothing. To pick or combine values, add a last step that does.',
    );
  }

  private add(
    id: string,
    options: NodeOptions,
    known: readonly string[],
    build: (base: NodeBase) => GraphNode,
  ): AnyRef {
    return declaring(`Workflow "${this.workflow}", node ${show(id)}`, () => {
      if (this.closed) throw new InvalidArgumentError('define has returned, so no node can be added.');
      if (this.ids.has(checkName(id, 'id')))
        throw new InvalidArgumentError('duplicate id. Give each node its own.');
      if (this.ids.add(id).size > LIMITS.graphNodes) {
        throw new InvalidArgumentError(
          `a graph has a limit of ${LIMITS.graphNodes} nodes. Use forEach or child workflows.`,
        );
      }
      checkOptions(options, known, 'options');
      const count = this.nodes.push(build(this.base(id, options)));
      return reference({ expression: { op: 'node', node: count - 1 }, scopes: [this.scope] });
    });
  }

  private base(id: string, { after = [], when, unless, onDepFailure = 'cancel' }: NodeOptions): NodeBase {
    if (!Array.isArray(after))
      throw new InvalidArgumentError('after must be an array of references, as in [node].');
    return {
      id,
      after: Array.from(after, (edge) => this.referenceOnly(edge, 'each entry of after')),
      onDepFailure: checkChoice(onDepFailure, ['cancel', 'run', 'recover'], 'onDepFailure'),
      ...given({
        when: ifGiven(when, (condition) => this.referenceOnly(condition, 'when')),
        unless: ifGiven(unless, (condition) => this.referenceOnly(condition, 'unless')),
      }),
    };
  }

  private stepCall(target: StepTarget, options: RoutingOptions & AttemptOptions): StepCall {
    return {
      ...this.targets.step(target),
      ...given({
        nodeRouting: unlessEmpty(readRouting(options)),
        overrides: unlessEmpty(readAttempts(options)),
      }),
    };
  }

  /** `needsResult` is settled once every reader is known. */
  private childCall(target: WorkflowTarget, options: RoutingOptions): ChildCall {
    const { name, hash, defVersion } = this.targets.child(target);
    return {
      name,
      hash,
      defVersion,
      needsResult: false,
      ...given({ nodeRouting: unlessEmpty(readRouting(options)) }),
    };
  }

  private compensation(compensator: Compensator | undefined): { compensate?: StepCall } {
    if (compensator === undefined) return {};
    if (typeof compensator !== 'object' || compensator === null || !('step' in compensator)) {
      return { compensate: this.stepCall(compensator, {}) };
    }
    checkOptions(compensator, ['step', ...ROUTING_OPTIONS, ...ATTEMPT_OPTIONS], 'compensate');
    return { compensate: this.stepCall(compensator.step, compensator) };
  }

  private itemInput(id: string, { input = (item) => item }: EachOptions): Expression {
    if (typeof input !== 'function')
      throw new InvalidArgumentError('input must be a function, as in (item) => ({ item }).');
    const scope = {
      misuse: `it uses the item of forEach "${id}" outside that node's input. For several steps on each item, give forEach a workflow.`,
    };
    const item = reference({ expression: { op: 'item' }, scopes: [scope] });
    return this.expression(input(item), `the input of node "${id}"`, scope);
  }

  private expectSignal(signal: string, schema: StandardSchemaV1): void {
    checkSchema(schema, 'schema');
    if ((this.signalSchemas.get(signal) ?? schema) !== schema) {
      throw new InvalidArgumentError(
        `signal "${signal}" has another schema already. Share one, or use two signals.`,
      );
    }
    this.signalSchemas.set(signal, schema);
  }

  private wait(value: unknown, label: string): Expression {
    const isReady = bindingOf(value) || (types.isDate(value) && !Number.isNaN(value.getTime()));
    return this.expression(isReady ? value : toMilliseconds(value, label), label);
  }

  private referenceOnly(value: unknown, label: string): Expression {
    if (!bindingOf(value))
      throw new InvalidArgumentError(`${label} must be a reference, but is ${show(value)}.`);
    return this.expression(value, label);
  }

  private expression(value: unknown, label: string, itemScope?: Scope): Expression {
    const { expression, scopes } = bind(value, label);
    const foreign = scopes.find((scope) => scope !== this.scope && scope !== itemScope);
    if (foreign) throw new InvalidArgumentError(foreign.misuse);
    return expression;
  }
}

function unlessEmpty<T extends object>(fields: T): T | undefined {
  return Object.keys(fields).length > 0 ? fields : undefined;
}
