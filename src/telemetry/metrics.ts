import type { BatchObservableResult, Meter } from '@opentelemetry/api';
import type { Engine } from '../../lib/engine.js';
import type { LifecycleEvent } from '../../lib/events.js';
import { waitAtMost } from '../../lib/runtime/loop.js';
import { readUnservedWork } from '../../lib/store/queries/unserved-work.js';

/** In seconds, from a quick handler to a long backlog. */
const BUCKETS = [0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600];
const DEPTH_STATES = ['pending', 'scheduled', 'available', 'running', 'paused'] as const;
/** Milliseconds that a collection waits for the database, before it goes on without the gauges. */
const PATIENCE = 3000;

/** Reports an engine's work to a meter, until the function that it gives is called. */
export function recordMetrics(meter: Meter, engine: Engine): () => void {
  const stopCounting = engine.events.subscribe(eventRecorder(meter));
  const stopObserving = observeBacklog(meter, engine);
  return () => {
    stopCounting();
    stopObserving();
  };
}

/** What this process does. Sum these over the fleet. */
function eventRecorder(meter: Meter): (event: LifecycleEvent) => void {
  const seconds = { unit: 's', advice: { explicitBucketBoundaries: BUCKETS } };
  const wait = meter.createHistogram('cyclone.step.wait', {
    ...seconds,
    description: 'Seconds from when a step was due until its handler began',
  });
  const duration = meter.createHistogram('cyclone.step.duration', {
    ...seconds,
    description: 'Seconds that a handler ran',
  });
  const outcomes = meter.createCounter('cyclone.step.outcomes', { description: 'Attempts that ended' });
  const reclaims = meter.createCounter('cyclone.step.reclaims', {
    description: 'Steps taken back from a worker that lost its lease',
  });
  const runs = meter.createCounter('cyclone.run.outcomes', {
    description: 'Jobs and workflow runs that ended',
  });

  return (event) => {
    const outcome = event.type.slice(event.type.indexOf('.') + 1);
    if ('name' in event) return runs.add(1, { name: event.name, outcome });
    const { kind, queue } = event;
    if (event.type === 'step.reclaimed') return reclaims.add(1, { kind, queue });
    if (event.type !== 'step.started') outcomes.add(1, { kind, queue, outcome });
    if (event.waited !== undefined) wait.record(event.waited / 1000, { kind, queue });
    if (event.duration !== undefined) duration.record(event.duration / 1000, { kind, queue });
  };
}

/** What the database holds, read at each collection. Every process reports the same, so take the maximum. */
function observeBacklog(meter: Meter, engine: Engine): () => void {
  const { client, runtime } = engine;
  const depth = meter.createObservableGauge('cyclone.queue.depth', { description: 'Unfinished steps' });
  const oldestWait = meter.createObservableGauge('cyclone.queue.oldest_wait', {
    unit: 's',
    description: 'Seconds that the oldest available step has waited',
  });
  const unserved = meter.createObservableGauge('cyclone.queue.unserved', {
    description: 'Available steps that no worker serves',
  });

  let reported: readonly string[] = [];

  async function read(result: BatchObservableResult): Promise<void> {
    const queues = new Map((await client.queues.list()).map((queue) => [queue.name, queue]));
    const unservedWork = await readUnservedWork(runtime.calls);
    // The SDK repeats a gauge's last value, so a queue that has emptied and left the list needs its zeros.
    for (const queue of new Set([...queues.keys(), ...reported])) {
      const info = queues.get(queue);
      const waited = info?.oldestAvailableAt ? runtime.clock.now() - info.oldestAvailableAt.getTime() : 0;
      const steps = unservedWork.reduce((sum, work) => sum + (work.queue === queue ? work.steps : 0), 0);
      for (const state of DEPTH_STATES) result.observe(depth, info?.[state] ?? 0, { queue, state });
      result.observe(oldestWait, Math.max(0, waited) / 1000, { queue });
      result.observe(unserved, steps, { queue });
    }
    reported = [...queues.keys()];
  }

  const collect = async (result: BatchObservableResult): Promise<void> => {
    if (!engine.isOpen) return;
    await waitAtMost(
      PATIENCE,
      read(result).catch((error: unknown) => runtime.log.trouble('Reading metrics', error)),
    );
  };
  const gauges = [depth, oldestWait, unserved];
  meter.addBatchObservableCallback(collect, gauges);
  return () => meter.removeBatchObservableCallback(collect, gauges);
}
