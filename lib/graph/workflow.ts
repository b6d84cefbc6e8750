import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError, InvalidArgumentError } from '../values/errors.js';
import { checkName, checkOptions } from '../values/limits.js';
import { checkSchema } from '../values/schema.js';
import { show } from '../values/text.js';
import type {
  WorkflowBuilder,
  WorkflowClass,
  WorkflowDeclaration,
  WorkflowOptions,
  WorkflowTarget,
} from './builder.js';
import { declaring, ownAttachment } from './declaring.js';
import type { NodeRef } from './reference.js';
import { checkSchedules } from './schedule-options.js';
import { readPeriod } from './step-settings.js';

export type {
  WorkflowBuilder,
  WorkflowClass,
  WorkflowDeclaration,
  WorkflowInput,
  WorkflowOptions,
  WorkflowResult,
  WorkflowTarget,
} from './builder.js';

export type Define<I, O> = (w: WorkflowBuilder<I>) => NodeRef<O> | void;
export type WithSchema<I, Parsed> = WorkflowOptions<NoInfer<I>> & {
  readonly input: StandardSchemaV1<I, Parsed>;
};

const WORKFLOW = Symbol.for('nestjs-cyclone.workflow');

/**
 * Declares a workflow as a value. Register it with `CycloneModule.forFeature`.
 * The options may come before `define` or after it.
 *
 * @example
 * export const Signup = defineWorkflow('signup', (w: WorkflowBuilder<User>) => {
 *   const account = w.step('create', CreateAccount, w.input);
 *   return w.step('welcome', SendWelcome, account);
 * });
 */
export function defineWorkflow<I, O, Parsed>(
  name: string,
  define: Define<Parsed, O>,
  options: WithSchema<I, Parsed>,
): WorkflowDeclaration<I, O>;
export function defineWorkflow<I, O, Parsed>(
  name: string,
  options: WithSchema<I, Parsed>,
  define: Define<Parsed, O>,
): WorkflowDeclaration<I, O>;
export function defineWorkflow<I = unknown, O = unknown>(
  name: string,
  options: WorkflowOptions<NoInfer<I>>,
  define: Define<I, O>,
): WorkflowDeclaration<I, O>;
export function defineWorkflow<I = unknown, O = unknown>(
  name: string,
  define: Define<I, O>,
  options?: WorkflowOptions<NoInfer<I>>,
): WorkflowDeclaration<I, O>;
export function defineWorkflow(name: string, second: unknown, third: unknown = {}): WorkflowDeclaration {
  const [define, options] = typeof second === 'function' ? [second, third] : [third, second];
  return declaring(`Workflow ${show(name)}`, () => {
    checkName(name, 'name');
    if (typeof define !== 'function')
      throw new InvalidArgumentError('it needs a define function, as in (w) => { … }.');
    return Object.freeze({
      name,
      options: checkWorkflowOptions(options as WorkflowOptions),
      define: define as WorkflowDeclaration['define'],
    });
  });
}

/** Makes a class a workflow. */
export function attachWorkflow(holder: Function, name: string, options: WorkflowOptions = {}): void {
  if (attachedWorkflow(holder)) throw new DefinitionError(`${holder.name} has @Workflow twice. Keep one.`);
  const workflowClass = holder as WorkflowClass;
  const define: Define<unknown, unknown> = (w) => defineOn(Reflect.construct(holder, []), w);
  const declaration = Object.freeze({ ...defineWorkflow(name, define, options), class: workflowClass });
  Object.defineProperty(holder, WORKFLOW, { value: declaration });
}

/** A subclass is not the workflow that its parent is. */
export function attachedWorkflow(holder: unknown): WorkflowDeclaration | undefined {
  return ownAttachment(holder, WORKFLOW) as WorkflowDeclaration | undefined;
}

/** Calls the `define` method of a workflow class's instance. */
export function defineOn(instance: object, w: WorkflowBuilder): NodeRef<unknown> | void {
  if ('define' in instance && typeof instance.define === 'function') return instance.define(w);
  throw new DefinitionError(`${instance.constructor.name} has @Workflow but no define(w) method. Add one.`);
}

/** True of a workflow's class or declaration. False of any string, which could as well be a kind. */
export function isWorkflowTarget(target: unknown): target is WorkflowClass | WorkflowDeclaration {
  if (typeof target === 'function') return attachedWorkflow(target) !== undefined;
  return typeof target === 'object' && target !== null && 'name' in target && 'define' in target;
}

/** Gives a target's declaration, or its name if that is all there is. */
export function resolveWorkflow(target: WorkflowTarget): WorkflowDeclaration | string {
  if (typeof target === 'string') return checkName(target, "A workflow's name");
  if (isWorkflowTarget(target)) return attachedWorkflow(target) ?? (target as WorkflowDeclaration);
  throw new InvalidArgumentError(
    `Expected a workflow, but got ${show(target)}. Pass a class with @Workflow, a defineWorkflow value or a name.`,
  );
}

function checkWorkflowOptions(options: WorkflowOptions): WorkflowOptions {
  checkOptions(options, ['input', 'deadline', 'schedule'], 'options');
  if (options.input !== undefined) checkSchema(options.input, 'input');
  if (options.deadline !== undefined) readPeriod(options.deadline, 'deadline');
  checkSchedules(options.schedule);
  return { ...options };
}
