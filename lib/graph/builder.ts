import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from '../values/duration.js';
import type { Stored } from '../values/payload.js';
import type {
  ChildNodeOptions,
  Compensator,
  ForEachOptions,
  Input,
  NodeOptions,
  OnDepFailure,
  OnFailure,
  StepNodeOptions,
  Wait,
  WaitOptions,
} from './node-options.js';
import type { AnyRef, NodeRef, Ref, RefTo } from './reference.js';
import type { Schedules } from './schedule-options.js';
import type { InputOf, OutputOf, StepTarget } from './step.js';

/**
 * The options of a workflow whose input is `I`.
 *
 * @example
 * const options: WorkflowOptions = { deadline: '2h', schedule: { cron: '0 3 * * *' } };
 */
export interface WorkflowOptions<I = unknown> {
  /** Checked at submit. */
  readonly input?: StandardSchemaV1;
  /** A run that is unfinished this long after its start fails. */
  readonly deadline?: Duration;
  readonly schedule?: Schedules<I>;
}

/** A workflow as a value, with input `I` and result `O`. */
export interface WorkflowDeclaration<I = unknown, O = unknown> {
  readonly name: string;
  readonly options: WorkflowOptions;
  readonly define: (w: WorkflowBuilder<any>) => NodeRef<unknown> | void;
  /** The class that it was declared on, if any. */
  readonly class?: WorkflowClass;
  /** For the compiler only. */
  readonly '~workflow'?: { input: I; result: O };
}

/** A class that is a workflow. */
export type WorkflowClass = abstract new (...args: never[]) => {
  define: (w: never) => NodeRef<unknown> | void;
};

/** Whatever names a workflow: its class, its declaration or its name. */
export type WorkflowTarget = WorkflowClass | WorkflowDeclaration | string;

/** What callers pass to a workflow. */
export type WorkflowInput<T> = T extends WorkflowDeclaration
  ? NonNullable<T['~workflow']>['input']
  : T extends abstract new (...args: never[]) => { define(w: WorkflowBuilder<infer I>): unknown }
    ? I
    : unknown;

/** What callers get from a workflow. */
export type WorkflowResult<T> = T extends WorkflowDeclaration
  ? NonNullable<T['~workflow']>['result']
  : T extends WorkflowClass
    ? ValueOf<ReturnType<InstanceType<T>['define']>>
    : unknown;

export type ValueOf<R, Policy = 'cancel'> = R extends AnyRef
  ? R[[Policy] extends ['cancel'] ? '~value' : '~valueAfterFailure']
  : R;

export type Target = StepTarget | WorkflowTarget;
export type Takes<T> = T extends string ? any : T extends WorkflowTarget ? WorkflowInput<T> : InputOf<T>;
/** A target named by a string is untyped, and so can be wired to anything. */
export type Gives<T> = T extends string ? any : T extends WorkflowTarget ? WorkflowResult<T> : OutputOf<T>;
export type NeedsNoInput<T> = undefined extends Takes<T> ? unknown : { 'It needs this input': Takes<T> };
export type OrNull<T, Failure> = [Failure] extends ['fail'] ? T : T | null;
export type ItemOf<List, Policy> = 0 extends 1 & ValueOf<List, Policy>
  ? any
  : ValueOf<List, Policy> extends readonly (infer Item)[]
    ? ValueOf<Item, Policy>
    : never;

/**
 * Builds a workflow's graph. `define` runs once, so it sees references, never a run's values.
 *
 * @example
 * define(w: WorkflowBuilder<Order>) {
 *   const payment = w.step('charge', Charge, w.input, { compensate: Refund });
 *   return w.child('ship', Shipping, { payment, address: w.input.get('address') });
 * }
 */
export interface WorkflowBuilder<I = unknown> {
  /** The run's input. */
  readonly input: Ref<Stored<I>, Stored<I>>;

  /** Runs a step that takes no input. */
  step<S extends StepTarget>(id: string, step: S & NoInfer<NeedsNoInput<S>>): NodeRef<Gives<S>>;
  /** Runs a step. */
  step<S extends StepTarget, Policy extends OnDepFailure = 'cancel', C extends Compensator = string>(
    id: string,
    step: S,
    input: Input<Takes<NoInfer<S>>, NoInfer<Policy>>,
    options?: StepNodeOptions<Policy, C, NoInfer<Takes<S>>, NoInfer<Gives<S>>>,
  ): NodeRef<Gives<S>>;

  /** Runs another workflow that takes no input. */
  child<W extends WorkflowTarget>(id: string, workflow: W & NoInfer<NeedsNoInput<W>>): NodeRef<Gives<W>>;
  /** Runs another workflow, whose result is this node's output. */
  child<W extends WorkflowTarget, Policy extends OnDepFailure = 'cancel', C extends Compensator = string>(
    id: string,
    workflow: W,
    input: Input<Takes<NoInfer<W>>, NoInfer<Policy>>,
    options?: ChildNodeOptions<Policy, C, NoInfer<Takes<W>>, NoInfer<Gives<W>>>,
  ): NodeRef<Gives<W>>;

  /** Runs a step or a workflow for each item, on what `input` makes of it. Results keep the items' order. */
  forEach<
    List extends RefTo<readonly unknown[]> | readonly unknown[],
    T extends Target,
    Policy extends OnDepFailure = 'cancel',
    Failure extends OnFailure = 'fail',
    C extends Compensator = string,
  >(
    id: string,
    items: List & NoInfer<Input<readonly unknown[], Policy>>,
    target: T,
    options: StepNodeOptions<Policy, C, NoInfer<Takes<T>>, NoInfer<Gives<T>>> &
      ForEachOptions<Failure> & {
        readonly input: (
          item: Ref<ItemOf<List, Policy>, ItemOf<List, Policy>>,
        ) => NoInfer<Input<Takes<T>, Policy>>;
      },
  ): NodeRef<OrNull<Gives<T>, Failure>[]>;
  /** Runs a step or a workflow on each item. A string names a workflow if one has that name, else a kind. */
  forEach<
    T extends Target,
    Policy extends OnDepFailure = 'cancel',
    Failure extends OnFailure = 'fail',
    C extends Compensator = string,
  >(
    id: string,
    items: Input<readonly Takes<NoInfer<T>>[], NoInfer<Policy>>,
    target: T,
    options?: StepNodeOptions<Policy, C, NoInfer<Takes<T>>, NoInfer<Gives<T>>> & ForEachOptions<Failure>,
  ): NodeRef<OrNull<Gives<T>, Failure>[]>;

  /** Waits for a signal, holding no worker. Its payload is this node's output. */
  waitFor<T = unknown>(id: string, signal: string, options?: WaitOptions<T, 'fail'>): NodeRef<Stored<T>>;
  /** Waits for a signal, and gives `null` if the timeout comes first. */
  waitFor<T = unknown>(id: string, signal: string, options: WaitOptions<T>): NodeRef<Stored<T> | null>;

  /** Waits for a duration or until a date, holding no worker. Put it in another node's `after`. */
  sleep(id: string, duration: Wait, options?: NodeOptions): NodeRef<void>;
}
