import type { Graph } from '../graph/graph.js';
import type { RunEvent } from '../run/events.js';
import { Facts } from '../run/facts.js';
import type { Verdict } from '../run/outcome.js';
import { isFinal } from '../run/run.js';
import { planAdvances, type Planned, type Task } from '../runtime/plan-advances.js';
import { recordOutcomes, type Report } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import { readRuns, type LoadedRun } from '../store/runs/read-runs.js';
import { FeatureUnsupportedError } from '../values/errors.js';
import type { HeldStep } from './capacity.js';
import type { Holdings } from './holdings.js';

const MAX_CACHED_BYTES = 2 ** 20;

/**
 * The fast way to advance runs: from their last known state, with no lock, in the statement that records
 * the outcomes. Whatever cannot go this way, or loses a race, reaches its run through the inbox.
 */
export async function settleRuns(
  runtime: Runtime,
  reports: readonly (Report & { readonly step: HeldStep })[],
  holdings: Holdings,
): Promise<void> {
  const tasks = await tasksFor(runtime, reports);
  const plans = await planAdvances(runtime, runtime.db, tasks, { inHistory: false });
  const planned = plans.filter(({ halt }) => !halt);

  for (const { step } of reports) holdings.unload(step);
  const reservation = runtime.handOff?.reserve(
    planned.flatMap(({ changes }) => changes.steps!),
    false,
  );
  const news = runtime.news();
  const recorded = await recordOutcomes(runtime.db, reports, news, { updates: planned }).catch(
    (error: unknown) => {
      reservation?.close(() => false);
      throw error;
    },
  );

  const lostPlans = recorded.lost.map((index) => planned[index]!);
  const lost = new Set(lostPlans);
  for (const plan of planned) {
    if (lost.has(plan)) continue;
    news.addRun(plan.run, plan.task.graph);
    news.addChanges(plan.changes);
    if (!isFinal(plan.run.state)) remember(runtime, plan);
  }
  const unwritten = new Set(lostPlans.flatMap(({ changes }) => changes.steps!));
  runtime.hints.publish(news);
  reservation?.close((step) => !unwritten.has(step), recorded.addresses);
}

async function tasksFor(runtime: Runtime, reports: readonly Report[]): Promise<Task[]> {
  const eventsByRun = new Map<string, RunEvent[]>();
  for (const { step, outcome } of reports) {
    const { state, output, error } = outcome as Verdict;
    const event: RunEvent = { type: 'ended', node: step.node, item: step.item, state, output, error };
    const events = eventsByRun.get(step.runId);
    if (events) events.push(event);
    else eventsByRun.set(step.runId, [event]);
  }

  let loaded: LoadedRun[] = [];
  const uncached: string[] = [];
  for (const id of eventsByRun.keys()) {
    const cached = runtime.runs.take(id);
    if (cached) loaded.push(cached);
    else uncached.push(id);
  }
  if (uncached.length > 0) loaded = loaded.concat(await readRuns(runtime.db, uncached));

  const tasks: Task[] = [];
  for (const { run, facts } of loaded) {
    const graph = runtime.catalog.cached(run.definition) ?? (await supportedGraph(runtime, run.definition));
    if (graph) tasks.push({ run, facts, graph, events: eventsByRun.get(run.id)! });
  }
  return tasks;
}

async function supportedGraph({ catalog, db }: Runtime, hash: string): Promise<Graph | undefined> {
  try {
    return await catalog.load(db, hash);
  } catch (error) {
    if (error instanceof FeatureUnsupportedError) return undefined;
    throw error;
  }
}

function remember({ runs }: Runtime, { run, outputs, task }: Planned): void {
  for (const [node, output] of outputs) {
    if (task.graph.consumed[node]) task.facts.set({ type: 'output', node }, output);
  }
  runs.put({ run, facts: task.facts.bytes > MAX_CACHED_BYTES ? new Facts() : task.facts });
}
