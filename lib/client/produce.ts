import type { StandardSchemaV1 } from '@standard-schema/spec';
import { budgetsOf, gateFor, isLimited } from '../flow/budgets.js';
import type { KeyedRun } from '../flow/keyed-write.js';
import { scopeOf } from '../flow/keys.js';
import { nameOfKind } from '../graph/kind.js';
import type { StepTarget } from '../graph/step.js';
import type { WorkflowTarget } from '../graph/workflow.js';
import { captureContext } from '../runtime/run-context.js';
import type { Runtime } from '../runtime/runtime.js';
import { JobSubmission, workflowSubmission, type Placement, type Submission } from '../runtime/submission.js';
import { InvalidArgumentError } from '../values/errors.js';
import { decode, encode, type Json } from '../values/payload.js';
import { parseWith } from '../values/schema.js';
import { checkCallOptions, readPlacement, type CallOptions } from './call-options.js';
import { readKeys, type InputKeys } from './key-options.js';
import { RunHandle } from './run-handle.js';
import type { ClientServices } from './services.js';
import type { GraphTarget, JobTarget } from './targets.js';
import { callOf } from './writer.js';

export type Target = { readonly step: StepTarget } | { readonly workflow: WorkflowTarget };

/** Makes one run for each input, all or none. The usual call waits only once, for its commit. */
export async function produce<Result>(
  services: ClientServices,
  target: Target,
  inputs: readonly unknown[],
  options: CallOptions<never>,
): Promise<RunHandle<Result>[]> {
  const { runtime, lifecycle, targets, writer, flow } = services;
  if (!Array.isArray(inputs)) throw new InvalidArgumentError('A bulk call takes an array of inputs.');
  checkCallOptions(options);
  // Before any wait, so that what is stored is what the caller had at the call.
  const transaction = services.transactionOf(options);
  const context = captureContext(runtime.options.propagators ?? [], options);
  const { maxPayloadBytes } = runtime.settings;
  const labelOf = (index: number): string => (inputs.length === 1 ? 'input' : `inputs[${index}]`);
  const encodeAll = (values: readonly unknown[]): Json[] =>
    values.map((value, index) => encode(value, labelOf(index), maxPayloadBytes));
  let payloads = encodeAll([...inputs]);
  const keys = readKeys(options, inputs);
  const turn = keys && flow.takeTurn(keys, transaction);

  try {
    const inside = services.lookupSession(transaction);
    if (inside && turn?.ready) await turn.ready;
    if (!lifecycle.isOpen) await lifecycle.open();
    if (runtime.clock.isDoubtful) await runtime.clock.read(inside ?? runtime.calls);
    const resolving =
      'step' in target ? targets.job(target.step, inside) : targets.workflow(target.workflow, inside);
    const resolved = resolving instanceof Promise ? await resolving : resolving;

    const schema = 'graph' in resolved ? resolved.schema : resolved.settings.input;
    if (schema) {
      const parsing = parseAll(schema, payloads, labelOf);
      const parsed = parsing instanceof Promise ? await parsing : parsing;
      // A step's input is stored raw and parsed again before each attempt; a workflow has no later moment.
      if ('graph' in resolved) payloads = encodeAll(parsed);
    }

    const placement = readPlacement(options, runtime.clock.now());
    if (payloads.length === 0) return [];
    const submissions = submissionsOf(runtime, resolved, payloads, context, placement, keys);
    const call = callOf(submissions, 'graph' in resolved ? resolved.graph.kinds : [resolved.kind]);

    if (keys) {
      const runs = keyedRuns(runtime, resolved, submissions, placement, keys);
      const { results, visible } = await flow.write({ ...call, runs, transaction, turn });
      return results.map(({ runId, duplicate }) => new RunHandle(services, runId, duplicate, visible));
    }
    let visible: Promise<void> | undefined;
    if (transaction) {
      const { transactionId } = await writer.writeIn(transaction, call, true);
      visible = services.transactions.watch(transactionId!, writer.newsOf(call));
    } else {
      await writer.write(call);
    }
    return submissions.map(({ runId }) => new RunHandle(services, runId, false, visible));
  } finally {
    turn?.end();
  }
}

function submissionsOf(
  runtime: Runtime,
  target: JobTarget | GraphTarget,
  payloads: readonly Json[],
  context: Json | null,
  placement: Placement,
  keys: readonly InputKeys[] | undefined,
): Submission[] {
  const inSequence = keys?.[0]!.sequenceGate !== undefined;
  let place = (_input: Json, index: number): Placement =>
    inSequence ? { ...placement, sequenceGate: keys[index]!.sequenceGate } : placement;
  if ('graph' in target) {
    return payloads.map((input, index) =>
      workflowSubmission(runtime, target.graph, input, context, place(input, index)),
    );
  }
  const { kind, settings } = target;
  if (isLimited(settings) && !inSequence && placement.startAt === undefined) {
    // Starting out parked, one key's backlog never stands in front of another's.
    const { concurrency, rateLimit } = budgetsOf(kind, settings);
    place = (input) => ({ ...placement, gate: gateFor((concurrency ?? rateLimit)!, input) });
  }
  const job = { kind, routing: settings.routing };
  return payloads.map((input, index) => new JobSubmission(runtime, job, input, context, place(input, index)));
}

function keyedRuns(
  runtime: Runtime,
  target: JobTarget | GraphTarget,
  submissions: readonly Submission[],
  placement: Placement,
  keys: readonly InputKeys[],
): KeyedRun[] {
  const scope =
    'graph' in target ? scopeOf('workflow', target.graph.name) : scopeOf('step', nameOfKind(target.kind));
  const { idempotencyKeys } = runtime.settings.retention;
  return submissions.map((submission, index) => ({
    submission,
    placement,
    keys: keys[index]!.held.map(({ type, key }) => ({
      type,
      scope,
      key,
      runId: submission.runId,
      lifetime: type === 'idempotency' ? idempotencyKeys : undefined,
    })),
  }));
}

/** Checks the values as a handler will get them, so that what passes here passes there. */
function parseAll(
  schema: StandardSchemaV1,
  payloads: readonly Json[],
  labelOf: (index: number) => string,
): unknown[] | Promise<unknown[]> {
  const parsed = payloads.map((payload, index) => parseWith(schema, decode(payload), labelOf(index)));
  return parsed.some((value) => value instanceof Promise) ? Promise.all(parsed) : parsed;
}
