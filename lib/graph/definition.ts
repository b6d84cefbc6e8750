import type { Json } from '../values/payload.js';

/** How a value is built from the run's input and from other nodes' outputs. */
export type Expression =
  | { readonly op: 'literal'; readonly value: Json }
  | { readonly op: 'input' }
  | { readonly op: 'item' }
  | { readonly op: 'node'; readonly node: number }
  | { readonly op: 'get'; readonly of: Expression; readonly key: string | number }
  | { readonly op: 'optional'; readonly of: Expression }
  | { readonly op: 'object'; readonly fields: readonly (readonly [string, Expression])[] }
  | { readonly op: 'join' | 'fromAll' | 'array' | 'oneOf'; readonly of: readonly Expression[] };

/** A retry budget, with durations in milliseconds. */
export interface RetryPolicy {
  readonly attempts: number;
  readonly delay: number;
  readonly maxDelay: number;
  readonly factor: number;
}

/** What a node changes about its step's attempts. It travels on the step's row. */
export interface AttemptOverrides {
  readonly retry?: Partial<RetryPolicy>;
  readonly timeout?: number | 'none';
}

export interface Routing {
  readonly queue: string;
  readonly priority: number;
}

export interface StepCall {
  readonly kind: string;
  /** The step's own routing, which a submit's options override. */
  readonly routing: Routing;
  /** The node's routing, which overrides both. */
  readonly nodeRouting?: Partial<Routing>;
  readonly overrides?: AttemptOverrides;
}

export interface ChildCall {
  readonly name: string;
  /** The content hash of the child's definition. */
  readonly hash: string;
  readonly defVersion: string;
  /** Whether the parent reads the child's result, as data or as its own result. */
  readonly needsResult: boolean;
  /** The node's routing, which the child run takes as its submit options. */
  readonly nodeRouting?: Partial<Routing>;
}

interface NodeBase {
  readonly id: string;
  /** Edges that carry no data. */
  readonly after: readonly Expression[];
  readonly when?: Expression;
  readonly unless?: Expression;
  readonly onDepFailure: 'cancel' | 'run' | 'recover';
}

/** A node that does work: one step or one child run, or one of either for each item. */
interface WorkNodeBase extends NodeBase {
  readonly input: Expression;
  readonly step?: StepCall;
  readonly child?: ChildCall;
  readonly compensate?: StepCall;
}

interface StepNode extends WorkNodeBase {
  readonly type: 'step';
  readonly step: StepCall;
}

interface ChildNode extends WorkNodeBase {
  readonly type: 'child';
  readonly child: ChildCall;
}

export interface ForEachNode extends WorkNodeBase {
  readonly type: 'forEach';
  readonly items: Expression;
  readonly concurrency?: number;
  readonly onItemFailure: 'fail' | 'continue';
}

export interface WaitNode extends NodeBase {
  readonly type: 'wait';
  readonly signal: string;
  /** Gives a duration or a Date. */
  readonly timeout?: Expression;
  readonly onTimeout: 'fail' | 'continue';
}

export interface SleepNode extends NodeBase {
  readonly type: 'sleep';
  /** Gives a duration or a Date. */
  readonly duration: Expression;
}

export type WorkNode = StepNode | ChildNode | ForEachNode;
export type GraphNode = WorkNode | WaitNode | SleepNode;

/** A workflow as plain data. A node refers only to nodes before it. */
export interface Definition {
  readonly name: string;
  readonly nodes: readonly GraphNode[];
  /** The index of the result node. */
  readonly result?: number;
  /** Milliseconds from the run's start. */
  readonly deadline?: number;
}
