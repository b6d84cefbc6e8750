import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError, InvalidArgumentError, UnknownWorkflowError } from '../values/errors.js';
import type { WorkflowBuilder, WorkflowDeclaration, WorkflowTarget } from './builder.js';
import { declaring, given, ifGiven } from './declaring.js';
import type { GraphNode, Routing } from './definition.js';
import { consumedNodes } from './expression.js';
import { Graph, isWorkNode } from './graph.js';
import { Recorder } from './recorder.js';
import { readPeriod } from './step-settings.js';
import { resolveStep, type StepDeclaration } from './step.js';
import { defineOn, isWorkflowTarget, resolveWorkflow } from './workflow.js';

/** What compiling needs to know about the app. */
export interface CompileEnvironment {
  routingOf(step: StepDeclaration | string): Routing;
  workflowNamed(name: string): WorkflowDeclaration | undefined;
  /** The app's instance of a workflow class. Without one, the class is constructed with no arguments. */
  instanceOf(declaration: WorkflowDeclaration): object | undefined;
  readonly cache: WeakMap<WorkflowDeclaration, CompiledWorkflow>;
}

export interface CompiledWorkflow {
  readonly declaration: WorkflowDeclaration;
  readonly graph: Graph;
  /** Every step that it names, its children's too. */
  readonly steps: readonly (StepDeclaration | string)[];
  /** Its own children, each once. */
  readonly children: readonly CompiledWorkflow[];
  readonly signalSchemas: ReadonlyMap<string, StandardSchemaV1>;
}

/** Runs a workflow's `define`, and its children's, once each, and gives the graph. */
export function compileWorkflow(target: WorkflowTarget, env: CompileEnvironment): CompiledWorkflow {
  return compile(target, env, []);
}

function compile(
  target: WorkflowTarget,
  env: CompileEnvironment,
  ancestors: readonly string[],
): CompiledWorkflow {
  const declaration = declarationOf(target, env);
  const { name } = declaration;
  const lineage = [...ancestors, name];
  if (ancestors.includes(name)) {
    throw new DefinitionError(
      `Workflow "${name}" is its own child (${lineage.join(' -> ')}). To repeat work, use forEach or ctx.again.`,
    );
  }
  const compiled =
    env.cache.get(declaration) ?? declaring(`Workflow "${name}"`, () => record(declaration, env, lineage));
  env.cache.set(declaration, compiled);
  return compiled;
}

function declarationOf(target: WorkflowTarget, env: CompileEnvironment): WorkflowDeclaration {
  const resolved = resolveWorkflow(target);
  if (typeof resolved !== 'string') return resolved;
  const declaration = env.workflowNamed(resolved);
  if (!declaration) throw new UnknownWorkflowError(resolved);
  return declaration;
}

function record(
  declaration: WorkflowDeclaration,
  env: CompileEnvironment,
  lineage: readonly string[],
): CompiledWorkflow {
  const steps = new Set<StepDeclaration | string>();
  const children = new Set<CompiledWorkflow>();
  const graphs = new Map<string, Graph>();
  const recorder = new Recorder(declaration.name, {
    step(target) {
      const step = resolveStep(target);
      steps.add(step);
      return { kind: typeof step === 'string' ? step : step.kind, routing: env.routingOf(step) };
    },
    child(target) {
      const child = compile(target, env, lineage);
      if (!children.has(child)) child.steps.forEach((step) => steps.add(step));
      children.add(child);
      graphs.set(child.graph.hash, child.graph);
      return child.graph;
    },
    isWorkflow: (target): target is WorkflowTarget =>
      typeof target === 'string' ? env.workflowNamed(target) !== undefined : isWorkflowTarget(target),
  });

  const builder = recorder as unknown as WorkflowBuilder;
  const instance = env.instanceOf(declaration);
  const result = recorder.close(instance ? defineOn(instance, builder) : declaration.define(builder));
  const consumed = consumedNodes(recorder.nodes, result);
  const definition = {
    name: declaration.name,
    nodes: recorder.nodes.map((node, index) => (consumed.has(index) ? needingResult(node, graphs) : node)),
    ...given({
      result,
      deadline: ifGiven(declaration.options.deadline, (limit) => readPeriod(limit, 'deadline')),
    }),
  };
  return {
    declaration,
    graph: new Graph(definition, graphs),
    steps: [...steps],
    children: [...children],
    signalSchemas: recorder.signalSchemas,
  };
}

function needingResult(node: GraphNode, graphs: ReadonlyMap<string, Graph>): GraphNode {
  if (!isWorkNode(node) || !node.child) return node;
  if (graphs.get(node.child.hash)?.definition.result === undefined) {
    throw new InvalidArgumentError(
      `the output of node "${node.id}" is read or returned, but workflow "${node.child.name}" has no result. Return a node from its define, or use this one only in "after".`,
    );
  }
  return { ...node, child: { ...node.child, needsResult: true } };
}
