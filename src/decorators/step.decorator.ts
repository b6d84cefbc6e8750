import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { StepContext } from '../../lib/graph/step-context.js';
import {
  attachMethodStep,
  attachStep,
  defineStep,
  type HandlerInputOf,
  type HandlerOutputOf,
  type StepDeclaration,
  type StepOptions,
} from '../../lib/graph/step.js';
import { DefinitionError } from '../../lib/values/errors.js';
import { show } from '../../lib/values/text.js';

/** A function that handles a step. It may leave out `ctx`, or both parameters. */
export type StepHandler<I, O> = (input: I, ctx: StepContext<any>) => O | Promise<O>;

/** Fits a method, or a class with `execute`, that takes `I` and gives `O`. */
export interface StepDecorator<I, O> {
  (target: abstract new (...args: never[]) => { execute: StepHandler<I, O> }): void;
  <F extends StepHandler<I, O>>(
    target: object,
    key: string | symbol,
    method: TypedPropertyDescriptor<F>,
  ): void;
}

export type WithSchemas<I, Input, HandlerO> = Omit<StepOptions<I>, 'input' | 'output'> &
  Input & { readonly output?: StandardSchemaV1<HandlerO, unknown> };

/** Any value. As a constraint, it keeps the `'full'` that an upgrade returns from widening to `string`. */
export type Literal = '' | 0 | boolean | null | undefined | { [key: string]: Literal } | {};

/**
 * Makes a provider's method, or a provider with an `execute` method, the handler of a step.
 * The compiler checks it against the declaration, or against the schemas.
 *
 * @example
 * @Injectable()
 * export class Pages {
 *   @Step('fetch', { version: 2, timeout: '30s' })
 *   fetch(input: { url: string }, ctx: StepContext): Promise<Page> { … }
 *
 *   @Step(Charge)
 *   charge(order: Order): Promise<Payment> { … }
 * }
 */
export function Step<D extends StepDeclaration>(
  declaration: D,
): StepDecorator<HandlerInputOf<D>, HandlerOutputOf<D>>;
export function Step<I extends Literal = never, HandlerO = unknown>(
  name: string,
  options?: WithSchemas<I, { readonly input?: undefined }, HandlerO>,
): StepDecorator<I, HandlerO>;
export function Step<I, HandlerI, HandlerO = unknown>(
  name: string,
  options: WithSchemas<NoInfer<I>, { readonly input: StandardSchemaV1<I, HandlerI> }, HandlerO>,
): StepDecorator<HandlerI, HandlerO>;
export function Step(step: StepDeclaration | string, options?: StepOptions): StepDecorator<never, unknown> {
  const declaration = typeof step === 'string' ? defineStep(step, options) : checkDeclaration(step, options);
  return (target: object, key?: string | symbol, method?: PropertyDescriptor): void => {
    if (key === undefined) return attachStep(target as Function, declaration);
    if (typeof target === 'function' || typeof method?.value !== 'function') {
      throw new DefinitionError(
        `@Step("${declaration.kind}") is on "${String(key)}", which is not an instance method. Make it one.`,
      );
    }
    attachMethodStep(target, key, declaration);
  };
}

function checkDeclaration(declaration: StepDeclaration, options: StepOptions | undefined): StepDeclaration {
  if (typeof declaration?.kind !== 'string') {
    throw new DefinitionError(
      `@Step needs a name or a defineStep value, but got ${show(declaration)}. If you passed one, look for a circular import.`,
    );
  }
  if (options !== undefined) {
    throw new DefinitionError(
      `Step "${declaration.kind}" takes its options in defineStep, not in @Step. Move them there.`,
    );
  }
  return declaration;
}
