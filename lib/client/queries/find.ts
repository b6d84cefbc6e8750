import { scopeOf } from '../../flow/keys.js';
import { nameOfKind } from '../../graph/kind.js';
import { resolveStep, type StepTarget } from '../../graph/step.js';
import { isWorkflowTarget, resolveWorkflow, type WorkflowTarget } from '../../graph/workflow.js';
import { kindOfStep } from '../../registry/registry.js';
import { findByKeys, type KeyType } from '../../store/admission/keys.js';
import { checkChoice, checkKey, checkOptions } from '../../values/limits.js';
import { RunHandle } from '../run-handle.js';
import type { ClientServices } from '../services.js';

const KEY_TYPES: readonly KeyType[] = ['unique', 'idempotency', 'debounce'];

/**
 * @example
 * const run = await cyclone.find(Checkout, { key: order.id });
 */
export interface FindOptions {
  /** A `uniqueKey`, an `idempotencyKey` or the key of a `debounce`. */
  readonly key: string;
  /** Which of the three. Omitted: any. */
  readonly type?: KeyType;
}

export async function find<Result>(
  services: ClientServices,
  target: StepTarget | WorkflowTarget,
  options: FindOptions,
): Promise<RunHandle<Result> | undefined> {
  checkOptions(options, ['key', 'type'], 'options');
  const key = checkKey(options.key, 'key');
  const types = options.type === undefined ? KEY_TYPES : [checkChoice(options.type, KEY_TYPES, 'type')];
  const keys = scopesOf(target).flatMap((scope) => types.map((type) => ({ type, scope, key })));
  const id = await findByKeys((await services.open()).calls, keys);
  return id === undefined ? undefined : new RunHandle(services, id, false);
}

/** A bare name may be a step's or a workflow's. */
function scopesOf(target: StepTarget | WorkflowTarget): string[] {
  const workflow =
    typeof target === 'string' || isWorkflowTarget(target)
      ? resolveWorkflow(target as WorkflowTarget)
      : undefined;
  if (typeof workflow === 'object') return [scopeOf('workflow', workflow.name)];
  const step = scopeOf('step', nameOfKind(kindOfStep(resolveStep(target as StepTarget))));
  return workflow === undefined ? [step] : [step, scopeOf('workflow', workflow)];
}
