import { randomUUID } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { Directive, type StepContext } from '../../lib/graph/step-context.js';
import { inputForHandler, type ServedKind } from '../../lib/registry/handler.js';
import { toMilliseconds } from '../../lib/values/duration.js';
import { decode, encode } from '../../lib/values/payload.js';
import { parseWith } from '../../lib/values/schema.js';

/** The parts of a `StepContext` that a test sets. */
export type ContextOverrides = Partial<Omit<StepContext, 'snooze' | 'again'>>;

/** One attempt with no row behind it. The input and the output are treated as a worker would treat them. */
export async function runAlone(
  served: ServedKind,
  given: unknown,
  overrides: ContextOverrides,
): Promise<unknown> {
  const { kind, handler, settings } = served;
  const input = await inputForHandler(served, decode(encode(given, 'input')));

  const attempt = async (manager?: StepContext['manager']): Promise<unknown> => {
    const result = await handler.invoke(input, { ...defaultContext(kind), manager: manager!, ...overrides });
    if (result instanceof Directive) return result;
    const output = settings.output
      ? await parseWith(settings.output, result, `The output of "${kind}"`)
      : result;
    return decode(encode(output, 'output'));
  };
  return settings.transactional && handler.transact && !overrides.manager
    ? handler.transact(attempt)
    : attempt();
}

function defaultContext(kind: string): Omit<StepContext, 'manager'> {
  const runId = randomUUID();
  return {
    runId,
    stepId: runId,
    nodeId: null,
    item: null,
    kind,
    attempt: 1,
    signal: new AbortController().signal,
    logger: new Logger(kind),
    metadata: {},
    scheduledFor: undefined,
    progress: () => {},
    snooze: (duration) => new Directive('snooze', toMilliseconds(duration, 'snooze')) as never,
    again: (input, { delay = 0 } = {}) =>
      new Directive('again', toMilliseconds(delay, 'delay'), input) as never,
  };
}
