import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from '../values/duration.js';
import type { Stored } from '../values/payload.js';
import type { AnyRef, RefAfterFailureTo, RefTo } from './reference.js';
import type { AttemptOptions, RoutingOptions } from './step-options.js';
import type { InputOf, StepTarget } from './step.js';

export type OnDepFailure = 'cancel' | 'run' | 'recover';
export type OnFailure = 'fail' | 'continue';

export type Source<T, Policy> = [Policy] extends ['cancel'] ? RefTo<T> : RefAfterFailureTo<T>;

/** A `T` as a literal, as a reference, or as objects and arrays of these. */
export type Input<T, Policy = 'cancel'> = unknown extends T
  ? unknown
  : Source<T, Policy> | Assembled<T, Policy>;

export type Assembled<T, Policy> = T extends
  string | number | boolean | bigint | null | undefined | void | Date
  ? T
  : T extends readonly (infer Item)[]
    ? Item[] extends T
      ? readonly Input<Item, Policy>[]
      : { readonly [K in keyof T]: Input<T[K], Policy> }
    : { readonly [K in keyof T]: Input<T[K], Policy> };

/** How long to wait, or until when. */
export type Wait = Duration | Date | RefTo<Duration | Date>;

export interface NodeOptions<Policy extends OnDepFailure = OnDepFailure> {
  /** Nodes to wait for, without reading their outputs. */
  readonly after?: readonly AnyRef[];
  /** Skips the node unless this is true. */
  readonly when?: RefTo<boolean | null | undefined>;
  /** Skips the node if this is true. */
  readonly unless?: RefTo<boolean | null | undefined>;
  /**
   * If a dependency fails: `'cancel'` this node (the default), `'run'` it though the run still fails,
   * or run it and `'recover'` the run. The failed node reads as `null`.
   */
  readonly onDepFailure?: Policy;
}

/** A compensator with its own routing and retries. */
export interface CompensationOptions extends RoutingOptions, AttemptOptions {
  readonly step: StepTarget;
}

export type Compensator = StepTarget | CompensationOptions;

/** What a compensator is given. On a forEach, it gets one of these for each completed item. */
export interface Compensation<I, O> {
  input: I;
  output: O;
}

export type Undoes<C, I, O> =
  Compensation<Stored<I>, O> extends InputOf<C extends CompensationOptions ? C['step'] : C>
    ? unknown
    : { 'The compensator must accept this input': Compensation<Stored<I>, O> };

export interface ChildNodeOptions<
  Policy extends OnDepFailure = OnDepFailure,
  C = Compensator,
  I = any,
  O = any,
>
  extends NodeOptions<Policy>, RoutingOptions {
  /** A step that undoes this node if the run later fails or is cancelled. It gets `{ input, output }`. */
  readonly compensate?: C & NoInfer<Undoes<C, I, O>>;
}

export interface StepNodeOptions<
  Policy extends OnDepFailure = OnDepFailure,
  C = Compensator,
  I = any,
  O = any,
>
  extends ChildNodeOptions<Policy, C, I, O>, AttemptOptions {}

export interface ForEachOptions<Failure extends OnFailure = OnFailure> {
  /** How many items may be unfinished at once. */
  readonly concurrency?: number;
  /** `'continue'` gives `null` for a failed item. Default `'fail'`. */
  readonly onItemFailure?: Failure;
}

export interface WaitOptions<T = unknown, Failure extends OnFailure = OnFailure> extends NodeOptions {
  /** Checks the signal's payload when it is sent. */
  readonly schema?: StandardSchemaV1<unknown, T>;
  readonly timeout?: Wait;
  /** `'continue'` gives `null`. Default `'fail'`. */
  readonly onTimeout?: Failure;
}
