import { type CompileEnvironment, compileWorkflow } from '../../../lib/graph/compile.js';
import { settingsOf } from '../../../lib/graph/step.js';
import { defineWorkflow, type WorkflowBuilder, type WorkflowOptions } from '../../../lib/graph/workflow.js';

/** Untyped, so that tests can make the mistakes that the compiler would catch. */
export type Define = (w: WorkflowBuilder<any>) => any;

export function environment(overrides: Partial<CompileEnvironment> = {}): CompileEnvironment {
  return {
    routingOf: (step) => settingsOf(typeof step === 'string' ? {} : step.options).routing,
    workflowNamed: () => undefined,
    instanceOf: () => undefined,
    cache: new Map(),
    ...overrides,
  };
}

export function graphOf(define: Define, options?: WorkflowOptions) {
  return compileWorkflow(defineWorkflow('test', define, options), environment()).graph;
}
