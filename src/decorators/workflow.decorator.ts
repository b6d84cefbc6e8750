import { attachWorkflow, type WorkflowClass, type WorkflowOptions } from '../../lib/graph/workflow.js';

/**
 * Makes a provider with a `define` method a workflow. Without a name it takes the class's, so that
 * renaming the class renames the workflow.
 *
 * @example
 * @Workflow('signup', { deadline: '1h' })
 * export class Signup {
 *   define(w: WorkflowBuilder<User>) {
 *     return w.step('welcome', SendWelcome, w.step('create', CreateAccount, w.input));
 *   }
 * }
 */
export function Workflow(name?: string, options?: WorkflowOptions): (target: WorkflowClass) => void;
export function Workflow(options: WorkflowOptions): (target: WorkflowClass) => void;
export function Workflow(
  first?: string | WorkflowOptions,
  second?: WorkflowOptions,
): (target: WorkflowClass) => void {
  const [name, options] = typeof first === 'object' ? [undefined, first] : [first, second];
  return (target) => attachWorkflow(target, name ?? target.name, options);
}
