import { hostname } from 'node:os';
import type { Runtime } from '../runtime/runtime.js';
import { offeredPins } from '../schedules/declared.js';
import { checkedSchedules } from '../schedules/register.js';
import { recheckLimits } from '../store/admission/parked-steps.js';
import { registerKinds, registerWorkflows } from '../store/fleet/registrations.js';
import type { WorkerManifest } from '../store/fleet/workers.js';
import { checkMayWork } from './features.js';

/** Tells the database what this build serves, and gives the manifest for the worker's row. Only a worker does this. */
export async function registerBuild(runtime: Runtime, schemaVersion: number): Promise<WorkerManifest> {
  const { db, registry, catalog, settings, options, features, tag } = runtime;
  const graphs = registry.compileAll().map(({ graph }) => graph);
  const kinds = [...registry.served.values()].map(
    ({ kind, settings: { routing, concurrency, rateLimit } }) => ({
      kind,
      ...routing,
      limits: concurrency || rateLimit ? { concurrency, rateLimit } : null,
    }),
  );
  mentionOmittedQueues(runtime, kinds);
  await checkMayWork(runtime);
  await checkedSchedules(registry);
  await registerKinds(db, kinds);
  await recheckLimits(db);
  for (const graph of graphs) await catalog.store(db, graph);
  if (graphs.length > 0) await registerWorkflows(db, graphs);
  return {
    tag,
    host: hostname(),
    pid: process.pid,
    build: options.build ?? null,
    schemaVersion,
    maxReclaims: settings.worker.maxReclaims,
    kinds: kinds.map(({ kind }) => kind),
    queues: settings.worker.queues ? [...settings.worker.queues.keys()] : null,
    features,
    workflows: Object.fromEntries(graphs.map(({ name, defVersion }) => [name, defVersion])),
    pins: offeredPins(registry),
  };
}

/** Right for a fleet that is split by queue, and otherwise an easy slip, so it is said but is no warning. */
function mentionOmittedQueues({ settings, log }: Runtime, kinds: readonly { queue: string }[]): void {
  const omitted = new Set(
    kinds.map(({ queue }) => queue).filter((queue) => settings.worker.queues?.has(queue) === false),
  );
  for (const queue of omitted) {
    log.log(
      `Queue "${queue}" has handlers here but is not in worker.queues, so its steps wait for another worker.`,
    );
  }
}
