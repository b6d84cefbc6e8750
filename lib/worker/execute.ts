import { Directive } from '../graph/step-context.js';
import { mergeRetry } from '../graph/step-settings.js';
import { afterFailure, CANCELLED, RELEASE, type Outcome } from '../run/outcome.js';
import { recordOutcomes } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Backend } from '../store/abandoned-backends.js';
import { readInput } from '../store/leases.js';
import { sessionOf, tagTransaction, takeOver } from '../store/user-transaction.js';
import { NonRetryableError, PayloadError, StepAbortedError } from '../values/errors.js';
import { decode, encode, type Json } from '../values/payload.js';
import { parseWith } from '../values/schema.js';
import type { Attempt } from './attempt.js';

/** Runs an attempt to its outcome; undefined when there is nothing left to write. Never rejects. */
export async function execute(runtime: Runtime, attempt: Attempt): Promise<Outcome | undefined> {
  const { step } = attempt;
  let stored: Json | undefined = step.input;
  try {
    if (stored === '') stored = await readInput(runtime.db, step);
  } catch (error) {
    runtime.log.trouble('Reading an input', error);
    return RELEASE;
  }
  if (stored === undefined || attempt.abortReason) return stored === undefined ? undefined : RELEASE;

  const { upgrade, settings } = step.pace.served;
  try {
    let input = decode(stored);
    if (upgrade) input = await upgrade(input);
    if (settings.input) input = await parseWith(settings.input, input, `The stored input of "${step.kind}"`);
    if (settings.transactional) return await executeInTransaction(runtime, attempt, input);
    const result = await invoke(runtime, attempt, input);
    const outcome = outcomeOf(runtime, attempt, result);
    return outcome instanceof Promise ? await outcome : outcome;
  } catch (error) {
    return failureOf(attempt, error);
  }
}

export function failureOf({ step, abortReason }: Attempt, error: unknown): Outcome {
  if (abortReason instanceof StepAbortedError) return { ...CANCELLED, attempted: true };
  const policy = mergeRetry(step.pace.served.settings.retry, step.overrides?.retry);
  return afterFailure(error, step.attempts + 1, policy, Math.random());
}

function invoke({ options }: Runtime, attempt: Attempt, input: unknown): unknown {
  const { handler } = attempt.step.pace.served;
  if (!options.propagators?.length) return handler.invoke(input, attempt.context);
  const { carried } = attempt.runContext;
  return options.propagators.reduceRight<() => unknown>(
    (inner, propagator) => () => propagator.restore(carried?.[propagator.name], inner, attempt.context),
    () => handler.invoke(input, attempt.context),
  )();
}

function outcomeOf(
  runtime: Runtime,
  { step, directive }: Attempt,
  result: unknown,
): Outcome | Promise<Outcome> {
  if (result instanceof Directive) {
    const input = result.type === 'again' ? storable(runtime, result.input, 'input') : undefined;
    return { state: 'requeued', cause: result.type, delay: result.delay, input };
  }
  if (directive) {
    runtime.log.warn(
      `Step "${step.kind}" called ctx.${directive.type}() but returned something else, so it completes. Write \`return ctx.${directive.type}(…)\`.`,
    );
  }
  const complete = (output: unknown): Outcome => ({
    state: 'completed',
    attempted: true,
    output: storable(runtime, output, 'output'),
  });
  const schema = step.pace.served.settings.output;
  const output = schema ? parseWith(schema, result, `The output of "${step.kind}"`) : result;
  return output instanceof Promise ? output.then(complete) : complete(output);
}

/** The handler has done its work and would return the same again, so a retry would only repeat its effects. */
function storable({ settings }: Runtime, value: unknown, label: string): Json {
  try {
    return encode(value, label, settings.maxPayloadBytes);
  } catch (error) {
    if (!(error instanceof PayloadError)) throw error;
    throw Object.assign(new NonRetryableError(error.message), { name: error.name, code: error.code });
  }
}

class LeaseGone extends Error {}

/** Milliseconds to wait for the reply to a statement of the engine's on the app's connection. */
const REPLY_TIMEOUT = 20_000;
/** A step that got no transaction has not been attempted. */
const NOT_BEGUN: Outcome = { state: 'requeued', cause: 'snooze', delay: 1000 };

/** The outcome is the transaction's last write, so the handler's writes commit only if it passes the fence. */
async function executeInTransaction(
  runtime: Runtime,
  attempt: Attempt,
  input: unknown,
): Promise<Outcome | undefined> {
  const { step, signal } = attempt;
  const news = runtime.news();
  const aborted = new Promise<never>((_, reject) =>
    signal.addEventListener('abort', () => reject(signal.reason)),
  );
  aborted.catch(() => {});
  let backend: Backend | undefined;
  try {
    await step.pace.served.handler.transact!(async (manager) => {
      signal.throwIfAborted();
      const session = sessionOf(manager, runtime, REPLY_TIMEOUT);
      backend = await tagTransaction(session, runtime.tag);
      attempt.manager = manager;
      const result = await Promise.race([invoke(runtime, attempt, input), aborted]);
      const outcome = await outcomeOf(runtime, attempt, result);
      signal.throwIfAborted();
      const duration = performance.now() - attempt.startedAt;
      const { stale } = await recordOutcomes(await takeOver(session), [{ step, outcome, duration }], news);
      if (stale > 0) throw new LeaseGone();
    });
    runtime.hints.publish(news);
  } catch (error) {
    if (!backend) {
      if (signal.aborted) throw error;
      runtime.log.trouble('Opening the transaction of a step', error);
      return NOT_BEGUN;
    }
    // The rollback may not have reached the server.
    runtime.db.abandon(backend);
    if (!(error instanceof LeaseGone)) throw error;
  }
  return undefined;
}
