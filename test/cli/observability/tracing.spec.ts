import { createRequire } from 'node:module';
import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { PgInstrumentation } from '@opentelemetry/instrumentation-pg';
import {
  AlwaysOffSampler,
  InMemorySpanExporter,
  SimpleSpanProcessor,
  TracerProvider,
} from '@opentelemetry/sdk-trace';
import { describe, expect, it, onTestFinished } from 'vitest';
import { defineStep, defineWorkflow } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { until } from '../../support/until.js';

const Work = defineStep<any, any>('work');
const Child = defineWorkflow('child', (w) => w.step('inner', Work, w.input));
const Parent = defineWorkflow('parent', (w) => {
  const first = w.step('first', Work, [1, 2]);
  return w.child('last', Child, w.forEach('each', first, Work));
});
const workflows = [Parent, Child];
const echo = handler(Work, (input) => input);

function startTracing() {
  const exporter = new InMemorySpanExporter();
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  trace.setGlobalTracerProvider(provider);
  context.setGlobalContextManager(new AsyncLocalStorageContextManager());
  onTestFinished(() => {
    trace.disable();
    context.disable();
  });
  return { tracer: provider.getTracer('app'), spans: () => exporter.getFinishedSpans() };
}

describe('tracing', () => {
  it('adds nothing to a step where no provider is registered', async () => {
    const { cyclone, engine, db } = await bootApp({ providers: [echo] });
    await cyclone.enqueue(Work, 1, { delay: '1h' });
    expect(engine.runtime.options.propagators).toEqual([]);
    expect(engine.events.isHeard).toBe(false);
    expect(await db.query('SELECT context FROM cyclone_live_steps')).toEqual([{ context: null }]);
  });

  it("makes one trace of a producer's request, every node, item and child, and what handlers do", async () => {
    const { tracer, spans } = startTracing();
    const querying = handler(Work, (input) => (tracer.startSpan('query').end(), input));
    const { db } = await bootApp({ providers: [querying], workflows });
    const { cyclone } = await bootApp({ db });
    const request = tracer.startSpan('request');
    const run = await context.with(trace.setSpan(context.active(), request), () => cyclone.submit(Parent));
    await run.result();

    const { traceId, spanId } = request.spanContext();
    const attempts = spans().filter(({ name }) => name === 'process work');
    const queries = spans().filter(({ name }) => name === 'query');
    expect(attempts.map(({ attributes }) => attributes['cyclone.node.id'])).toEqual([
      'first',
      'each',
      'each',
      'inner',
    ]);
    expect(attempts[0]!.attributes).toMatchObject({ 'cyclone.run.id': run.id, 'cyclone.attempt': 1 });
    for (const span of attempts) expect(span.parentSpanContext).toMatchObject({ traceId, spanId });
    expect(new Set(queries.map((span) => span.parentSpanContext?.spanId))).toEqual(
      new Set(attempts.map((span) => span.spanContext().spanId)),
    );
  });

  it('gives a trace to each run that no request made', async () => {
    const { spans } = startTracing();
    const { cyclone } = await bootApp({ providers: [echo], workflows });
    await (await cyclone.submit(Parent)).result();
    await cyclone.schedules.upsert('yearly', Parent, { cron: '0 0 1 1 *' });
    await (await cyclone.schedules.trigger('yearly')).result();
    expect(spans()).toHaveLength(10);
    expect(new Set(spans().map((span) => span.spanContext().traceId)).size).toBe(2);
  });

  it('follows the decision not to sample', async () => {
    const { spans } = startTracing();
    const { cyclone } = await bootApp({ providers: [echo] });
    const request = new TracerProvider({ sampler: new AlwaysOffSampler() })
      .getTracer('app')
      .startSpan('request');
    const run = await context.with(trace.setSpan(context.active(), request), () => cyclone.enqueue(Work, 1));
    expect(await run.result()).toBe(1);
    expect(spans()).toEqual([]);
  });

  it('marks a failure and a hang by type, and holds no payload', async () => {
    const { spans } = startTracing();
    const failing = handler(
      Work,
      (card, { attempt }) =>
        attempt === 1 ? Promise.reject(new RangeError(`Bad ${card}`)) : new Promise(() => {}),
      { timeout: 50, retry: { attempts: 2, delay: 1 } },
    );
    const { cyclone } = await bootApp({ providers: [failing] });
    await (await cyclone.enqueue(Work, 'card-4242')).finished();

    const recorded = spans()
      .slice(1)
      .map(({ attributes, events, status }) => ({ attributes, events, status }));
    expect(recorded).toMatchObject([
      { status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': 'RangeError' } },
      { status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': 'StepTimeoutError' } },
    ]);
    expect(JSON.stringify(recorded)).not.toContain('card-4242');
  });

  it("works under the driver's instrumentation, which gets its statements and none of their values", async () => {
    const { spans } = startTracing();
    const instrumentation = new PgInstrumentation({
      addSqlCommenterCommentToQueries: true,
      enhancedDatabaseReporting: true,
    });
    onTestFinished(() => instrumentation.disable());
    // It patches the driver when that is next required.
    createRequire(import.meta.url)('pg');
    const { cyclone } = await bootApp({
      providers: [handler(Work, (card) => card, { transactional: true })],
    });
    expect(await (await cyclone.enqueue(Work, 'card-4242')).result()).toBe('card-4242');

    const recorded = () => JSON.stringify(spans().map(({ attributes }) => attributes));
    await until(() => /cyclone_finished_steps[^}]*; COMMIT/.test(recorded()));
    expect(recorded()).not.toContain('card-4242');
  });
});
