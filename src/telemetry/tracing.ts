import type * as OpenTelemetry from '@opentelemetry/api';
import type { StepContext } from '../../lib/graph/step-context.js';
import type { Propagator } from '../../lib/options.js';

type Api = typeof OpenTelemetry;

/** A span's identity and no more: baggage may hold anything, and this is stored with every step. */
type Parent = [traceId: string, spanId: string, traceFlags: number, traceState?: string];

/** Makes each attempt of a run, and of its children, a span under the one that made the run. */
export function tracePropagator(api: Api, tracer: OpenTelemetry.Tracer): Propagator {
  const { context, trace, ROOT_CONTEXT, SpanKind } = api;

  /** Without a span to stand under, the nodes of one run would each start a trace of their own. */
  function rootSpan(name: string): OpenTelemetry.Span {
    const span = tracer.startSpan(name, { kind: SpanKind.PRODUCER, root: true });
    span.end();
    return span;
  }

  function parentOf(span: OpenTelemetry.Span): Parent | undefined {
    if (!api.isSpanContextValid(span.spanContext())) return undefined;
    const { traceId, spanId, traceFlags, traceState } = span.spanContext();
    return traceState ? [traceId, spanId, traceFlags, traceState.serialize()] : [traceId, spanId, traceFlags];
  }

  function under([traceId, spanId, traceFlags, state]: Parent): OpenTelemetry.Context {
    const traceState = state ? api.createTraceState(state) : undefined;
    return trace.setSpanContext(context.active(), {
      traceId,
      spanId,
      traceFlags,
      traceState,
      isRemote: true,
    });
  }

  return {
    name: 'trace',

    capture: () => parentOf(trace.getActiveSpan() ?? rootSpan('cyclone enqueue')),
    begin: () => parentOf(rootSpan('cyclone schedule')),

    restore<T>(value: unknown, run: () => T, step: StepContext): T {
      const parent = value === undefined ? ROOT_CONTEXT : under(value as Parent);
      const options = { kind: SpanKind.CONSUMER, attributes: attributesOf(step) };
      return tracer.startActiveSpan(`process ${step.kind}`, options, parent, (span) =>
        span.isRecording() ? (endAfter(api, span, step.signal, run) as T) : run(),
      );
    },
  };
}

function attributesOf(step: StepContext): OpenTelemetry.Attributes {
  return {
    'messaging.system': 'cyclone',
    'messaging.operation.name': 'process',
    'messaging.operation.type': 'process',
    'cyclone.run.id': step.runId,
    'cyclone.step.id': step.stepId,
    'cyclone.kind': step.kind,
    'cyclone.node.id': step.nodeId ?? undefined,
    'cyclone.item': step.item ?? undefined,
    'cyclone.attempt': step.attempt,
  };
}

/** Ends the span with its attempt, which an abort ends even if the handler never returns. */
async function endAfter(
  api: Api,
  span: OpenTelemetry.Span,
  signal: AbortSignal,
  run: () => unknown,
): Promise<unknown> {
  const fail = (error: unknown): void => {
    if (!span.isRecording()) return;
    // Only the type: a message often quotes the input.
    span.setAttribute('error.type', error instanceof Error ? error.name : '_OTHER');
    span.setStatus({ code: api.SpanStatusCode.ERROR }).end();
  };
  signal.addEventListener('abort', () => fail(signal.reason), { once: true });
  try {
    const result = await run();
    if (span.isRecording()) span.end();
    return result;
  } catch (error) {
    fail(error);
    throw error;
  }
}
