import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError, InvalidArgumentError } from '../values/errors.js';
import type { Stored } from '../values/payload.js';
import { show } from '../values/text.js';
import { declaring, ownAttachment } from './declaring.js';
import { checkKind, kindOf } from './kind.js';
import type { Directive } from './step-context.js';
import type { StepOptions } from './step-options.js';
import { settingsOf } from './step-settings.js';

export { nameOfKind } from './kind.js';
export type { ScheduleOptions } from './schedule-options.js';
export type { ConcurrencyOptions, RateLimitOptions, RetryOptions, StepOptions } from './step-options.js';
export { mergeOptions, settingsOf, type StepSettings } from './step-settings.js';

/**
 * A step without its handler. Callers pass `I` and read `O`; the handler takes `HandlerI` and
 * returns `HandlerO`, which differ from those where a schema fills defaults or transforms.
 */
export interface StepDeclaration<I = unknown, O = unknown, HandlerI = I, HandlerO = O> {
  readonly name: string;
  readonly kind: string;
  readonly options: StepOptions;
  /** For the compiler only. */
  readonly '~step'?: { input: I; output: O; handlerInput: HandlerI; handlerOutput: HandlerO };
}

export type Handler = (input: never, ctx: never) => unknown;

/** A class that is one step. */
export type StepClass = abstract new (...args: never[]) => { execute: Handler };

/** Whatever names a step: a declaration, `stepOf(Class, 'method')`, a step class, or a kind. */
export type StepTarget = StepDeclaration | StepClass | string;

export type Declared<F> = F extends (input: infer I, ctx: never) => infer O
  ? StepDeclaration<I, WithoutDirective<Awaited<O>>>
  : never;
export type WithoutDirective<T> = T extends Directive ? (Directive extends T ? never : T) : T;
export type TypesOf<T> = NonNullable<
  (T extends StepDeclaration
    ? T
    : T extends StepClass
      ? Declared<InstanceType<T>['execute']>
      : StepDeclaration)['~step']
>;

/** What callers pass to a step. */
export type InputOf<T> = TypesOf<T>['input'];
/** What callers get from a step. */
export type OutputOf<T> = Stored<WithoutDirective<Awaited<TypesOf<T>['output']>>>;
/** What a step's handler is given. */
export type HandlerInputOf<T> = TypesOf<T>['handlerInput'];
/** What a step's handler must return, or resolve to. */
export type HandlerOutputOf<T> = TypesOf<T>['handlerOutput'];

export type MethodsOf<T> = { [K in keyof T]: T[K] extends Handler ? K : never }[keyof T];

const STEP = Symbol.for('nestjs-cyclone.step');
const METHOD_STEPS = Symbol.for('nestjs-cyclone.method-steps');

/**
 * Declares a step apart from its handler, so that producers import only this.
 * Give its types, or let its schemas give them.
 *
 * @example
 * export const Charge = defineStep<Order, Payment>('charge', { version: 2 });
 * export const Fetch = defineStep('fetch', { input: FetchSchema, output: PageSchema });
 */
export function defineStep<I = unknown, O = unknown, HandlerI = Stored<I>, HandlerO = O>(
  name: string,
  options: Omit<StepOptions<NoInfer<I>>, 'input' | 'output'> & {
    readonly input?: StandardSchemaV1<I, HandlerI> | UntypedSchema<NoInfer<HandlerI>>;
    readonly output?: StandardSchemaV1<HandlerO, O> | UntypedSchema<NoInfer<O>>;
  } = {},
): StepDeclaration<I, O, HandlerI, HandlerO> {
  return declaring(`Step ${show(name)}`, () => {
    settingsOf(options);
    const kind = kindOf(name, options.version);
    const served = [kind, ...(options.aliases ?? []), ...Object.keys(options.upgradeFrom ?? {})];
    const repeated = served.find((former, index) => served.indexOf(former) < index);
    if (repeated !== undefined) {
      throw new InvalidArgumentError(
        `"${repeated}" appears twice among its own kind, aliases and upgradeFrom. Keep one.`,
      );
    }
    return Object.freeze({ name, kind, options: { ...options } });
  });
}

/** Beside explicit types, a schema need only give the right output. */
export type UntypedSchema<Output> = StandardSchemaV1<unknown, Output>;

/**
 * Names a method that has `@Step`, with its types.
 *
 * @example
 * await cyclone.enqueue(stepOf(Pages, 'fetch'), { url });
 */
export function stepOf<T, K extends MethodsOf<T>>(
  provider: abstract new (...args: never[]) => T,
  method: K,
): Declared<T[K]> {
  if (typeof provider !== 'function') {
    throw new DefinitionError(`stepOf needs a class, but got ${show(provider)}. Look for a circular import.`);
  }
  const declaration = methodSteps(provider.prototype).get(method as string | symbol);
  if (!declaration)
    throw new DefinitionError(`${provider.name}.${String(method)} is not a step. Put @Step on it.`);
  return declaration as Declared<T[K]>;
}

export function attachStep(holder: Function, declaration: StepDeclaration): void {
  if (attachedStep(holder)) throw declaredTwice(holder.name);
  Object.defineProperty(holder, STEP, { value: declaration });
}

/** A subclass is not the step that its parent is. */
export function attachedStep(holder: unknown): StepDeclaration | undefined {
  return ownAttachment(holder, STEP) as StepDeclaration | undefined;
}

/** Kept on the prototype, because another decorator may replace the method itself. */
export function attachMethodStep(
  prototype: object,
  key: string | symbol,
  declaration: StepDeclaration,
): void {
  const steps = new Map(ownMethodSteps(prototype));
  if (steps.has(key)) throw declaredTwice(`${prototype.constructor.name}.${String(key)}`);
  Object.defineProperty(prototype, METHOD_STEPS, { value: steps.set(key, declaration), configurable: true });
}

/** The steps among a prototype's methods, inherited ones included. */
export function methodSteps(prototype: object | null): Map<string | symbol, StepDeclaration> {
  if (!prototype) return new Map();
  return new Map([...methodSteps(Object.getPrototypeOf(prototype)), ...(ownMethodSteps(prototype) ?? [])]);
}

/** Gives a target's declaration, or its kind if that is all there is. */
export function resolveStep(target: StepTarget): StepDeclaration | string {
  if (typeof target === 'string') return checkKind(target, 'A kind');
  const declaration = typeof target === 'function' ? attachedStep(target) : target;
  if (typeof declaration?.kind === 'string') return declaration;
  throw new InvalidArgumentError(
    `Expected a step, but got ${show(target)}. Pass a defineStep value, a class with @Step, stepOf(Class, 'method') or a kind.`,
  );
}

function ownMethodSteps(prototype: object): ReadonlyMap<string | symbol, StepDeclaration> | undefined {
  return ownAttachment(prototype, METHOD_STEPS) as ReadonlyMap<string | symbol, StepDeclaration> | undefined;
}

function declaredTwice(holder: string): DefinitionError {
  return new DefinitionError(`${holder} has @Step twice. Keep one, and list other kinds under "aliases".`);
}
