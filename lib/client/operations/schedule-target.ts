import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkKind } from '../../graph/kind.js';
import type { StepTarget } from '../../graph/step.js';
import { isWorkflowTarget, type WorkflowTarget } from '../../graph/workflow.js';
import { stepPin, workflowPin } from '../../schedules/declared.js';
import type { Pin } from '../../schedules/schedule.js';
import { readWorkflowHash } from '../../store/fleet/registrations.js';
import { InvalidArgumentError, UnknownWorkflowError } from '../../values/errors.js';
import type { ClientServices } from '../services.js';

export interface ScheduleTarget {
  readonly pin: Pin;
  readonly schema?: StandardSchemaV1;
}

/** A workflow is pinned to what a worker last registered, since the caller may be an older build or a script. */
export async function resolveScheduleTarget(
  services: ClientServices,
  target: StepTarget | WorkflowTarget,
): Promise<ScheduleTarget> {
  const { targets, runtime } = services;
  const { registry, catalog, calls } = runtime;
  if (!(typeof target === 'string' ? await namesWorkflow(services, target) : isWorkflowTarget(target))) {
    const { kind, settings } = await targets.job(target as StepTarget);
    return { pin: stepPin(kind), schema: settings.input };
  }
  const { graph, schema } = await targets.workflow(target as WorkflowTarget);
  const registered = await readWorkflowHash(calls, graph.name);
  if (registered === undefined && !registry.workflows.has(graph.name))
    throw new UnknownWorkflowError(graph.name);
  return {
    pin: workflowPin(registered === undefined ? graph : await catalog.load(calls, registered)),
    schema,
  };
}

async function namesWorkflow({ runtime, targets }: ClientServices, name: string): Promise<boolean> {
  const { registry, calls } = runtime;
  checkKind(name, "A schedule's target");
  if (!registry.workflows.has(name) && (await readWorkflowHash(calls, name)) === undefined) return false;
  await targets.learn();
  if (!registry.knows(name)) return true;
  throw new InvalidArgumentError(
    `"${name}" is both a workflow and a kind. Pass its class or declaration instead.`,
  );
}
