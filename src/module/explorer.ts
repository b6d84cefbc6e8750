import type { LoggerService, Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { attachedStep, methodSteps, type StepDeclaration } from '../../lib/graph/step.js';
import { attachedWorkflow, isWorkflowTarget, type WorkflowDeclaration } from '../../lib/graph/workflow.js';
import type { Handler } from '../../lib/registry/handler.js';
import { DefinitionError } from '../../lib/values/errors.js';
import { show } from '../../lib/values/text.js';
import { Enhancers } from '../handlers/enhancers.js';
import { createInvoker } from '../handlers/invoker.js';
import { isSingleton, providersOf, type HostedProvider, type NestProvider } from './providers.js';
import { FEATURE_WORKFLOWS } from './tokens.js';

export type FeatureWorkflow = WorkflowDeclaration | Type;

interface FoundWorkflow {
  readonly declaration: WorkflowDeclaration;
  readonly source: string;
  readonly instance?: object;
}

/** Finds the `@Step` handlers and the workflows among an app's providers and controllers. */
export function explore(
  modules: ModulesContainer,
  logger: LoggerService,
): { handlers: Handler[]; workflows: FoundWorkflow[] } {
  const handlers: Handler[] = [];
  // A workflow is data, so listing one in two modules is harmless.
  const workflows = new Map<WorkflowDeclaration, FoundWorkflow>();
  // A factory may return an instance that another provider already holds.
  const seen = new Set<unknown>();

  for (const hosted of providersOf(modules)) {
    const { provider } = hosted;
    if (isSingleton(provider)) {
      if (seen.has(provider.instance)) continue;
      seen.add(provider.instance);
    }
    const type = classOf(provider);
    if (type) handlers.push(...handlersOf(hosted, type, logger));
    for (const found of workflowsOf(provider, type)) workflows.set(found.declaration, found);
  }
  return { handlers, workflows: [...workflows.values()] };
}

function classOf(provider: NestProvider): Type | undefined {
  const { instance, token, metatype, inject } = provider;
  const ofToken = typeof token === 'function' ? (token as Type) : undefined;
  if (!isSingleton(provider)) return inject ? ofToken : (metatype as Type);
  if (typeof instance !== 'object' || instance === null) return undefined;
  // Read from the prototype, since a proxy provider may throw on any access outside its context.
  const type = (Object.getPrototypeOf(instance) as { constructor?: Type } | null)?.constructor;
  // A plain object under a class's token stands in for that class, as in `overrideProvider().useValue()`.
  return type?.name === 'Object' ? ofToken : type;
}

function handlersOf(hosted: HostedProvider, type: Type, logger: LoggerService): Handler[] {
  const steps = methodSteps(type.prototype as object | null);
  const classStep = attachedStep(type);
  const entries: [string | symbol, StepDeclaration][] = [...steps];
  if (classStep) entries.push(['execute', classStep]);

  return entries.map(([method, declaration]) => {
    const source = `${type.name}.${String(method)}`;
    if (typeof Reflect.get(type.prototype as object, method) !== 'function') {
      throw new DefinitionError(
        `${type.name} has @Step but no execute method. Add one, or move @Step to a method.`,
      );
    }
    const enhancers = new Enhancers(type, method);
    if (enhancers.hasPipesWithoutInputType) {
      logger.warn(
        `The pipes of ${source} cannot see its input's class, so a ValidationPipe checks nothing. Move @UsePipes from the class to the method.`,
      );
    }
    return { declaration, source, invoke: createInvoker(hosted, method, enhancers) };
  });
}

function workflowsOf(provider: NestProvider, type: Type | undefined): FoundWorkflow[] {
  if (provider.token === FEATURE_WORKFLOWS) return (provider.instance as unknown[]).map(featureWorkflow);
  const declaration = attachedWorkflow(type);
  if (!type || !declaration) return [];
  if (!isSingleton(provider)) {
    throw new DefinitionError(
      `Workflow ${type.name} is request-scoped or transient, or injects something request-scoped. define() runs once, at boot: inject that into a step instead.`,
    );
  }
  return [{ declaration, source: type.name, instance: provider.instance as object }];
}

function featureWorkflow(workflow: unknown): FoundWorkflow {
  if (!isWorkflowTarget(workflow)) {
    throw new DefinitionError(
      `CycloneModule.forFeature needs defineWorkflow values, but got ${show(workflow)}. If you passed one, look for a circular import.`,
    );
  }
  return { declaration: workflow as WorkflowDeclaration, source: `defineWorkflow('${workflow.name}')` };
}
