import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { StepTarget } from '../graph/step.js';
import type { WorkflowTarget } from '../graph/workflow.js';
import { captureContext } from '../runtime/run-context.js';
import { jobSubmission, workflowSubmission, type Submission } from '../runtime/submission.js';
import { InvalidArgumentError } from '../values/errors.js';
import { decode, encode, type Json } from '../values/payload.js';
import { parseWith } from '../values/schema.js';
import { readPlacement, type CallOptions } from './call-options.js';
import { RunHandle } from './run-handle.js';
import type { ClientServices } from './services.js';
import { callOf } from './writer.js';

export type Target = { readonly step: StepTarget } | { readonly workflow: WorkflowTarget };

/** Makes one run for each input, all or none. The usual call waits only once, for its commit. */
export async function produce<Result>(
  services: ClientServices,
  target: Target,
  inputs: readonly unknown[],
  options: CallOptions,
): Promise<RunHandle<Result>[]> {
  const { runtime, lifecycle, targets, writer } = services;
  if (!Array.isArray(inputs)) throw new InvalidArgumentError('A bulk call takes an array of inputs.');
  // Before any wait, so that what is stored is what the caller had at the call.
  const transaction = services.transactionOf(options);
  const context = captureContext(runtime.options.propagators ?? [], options);
  const { maxPayloadBytes } = runtime.settings;
  const labelOf = (index: number): string => (inputs.length === 1 ? 'input' : `inputs[${index}]`);
  const encodeAll = (values: readonly unknown[]): Json[] =>
    values.map((value, index) => encode(value, labelOf(index), maxPayloadBytes));
  let payloads = encodeAll([...inputs]);

  const inside = services.lookupSession(transaction);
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
  let submissions: Submission[];
  if ('graph' in resolved) {
    submissions = payloads.map((input) =>
      workflowSubmission(runtime, resolved.graph, input, context, placement),
    );
  } else {
    const job = { kind: resolved.kind, routing: resolved.settings.routing };
    submissions = payloads.map((input) => jobSubmission(runtime, job, input, context, placement));
  }
  const call = callOf(submissions, 'graph' in resolved ? resolved.graph.kinds : [resolved.kind]);

  let visible: Promise<void> | undefined;
  if (transaction) {
    const { transactionId } = await writer.writeIn(transaction, call, true);
    visible = services.transactions.watch(transactionId!, writer.newsOf(call));
  } else {
    await writer.write(call);
  }
  return submissions.map(({ runId }) => new RunHandle(services, runId, false, visible));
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
