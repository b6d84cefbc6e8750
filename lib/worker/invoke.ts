import { Directive } from '../graph/step-context.js';
import type { Outcome } from '../run/outcome.js';
import type { Runtime } from '../runtime/runtime.js';
import { NonRetryableError, PayloadError } from '../values/errors.js';
import { encode, type Json } from '../values/payload.js';
import { parseWith } from '../values/schema.js';
import type { Attempt } from './attempt.js';

/** Calls the handler inside all that the propagators restore. */
export function invoke({ options }: Runtime, attempt: Attempt, input: unknown): unknown {
  const { handler } = attempt.step.pace.served;
  if (!options.propagators?.length) return handler.invoke(input, attempt.context);
  const { carried } = attempt.runContext;
  return options.propagators.reduceRight<() => unknown>(
    (inner, propagator) => () => propagator.restore(carried?.[propagator.name], inner, attempt.context),
    () => handler.invoke(input, attempt.context),
  )();
}

/** What a handler's result means for its step. */
export function outcomeOf(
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
