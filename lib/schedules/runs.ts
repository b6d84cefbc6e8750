import { sequenceGateOf } from '../flow/sequences.js';
import type { Graph } from '../graph/graph.js';
import { isFinal } from '../run/run.js';
import { captureContext } from '../runtime/run-context.js';
import type { Runtime } from '../runtime/runtime.js';
import { JobSubmission, workflowSubmission, type Submission } from '../runtime/submission.js';
import type { Session } from '../store/connection/session.js';
import { readStatus } from '../store/runs/read-status.js';
import { readScheduleInput } from '../store/schedules.js';
import type { Json } from '../values/payload.js';
import { runInput } from './register.js';
import type { StoredSchedule } from './schedule.js';

/** Makes the rows of a schedule's run for one slot. */
export type RunMaker = (slot: number) => Submission;

/** From this process's own code if that matches the pin, as a worker's always does; else from what was stored. */
export async function runMaker(
  runtime: Runtime,
  session: Session,
  schedule: StoredSchedule,
): Promise<RunMaker> {
  const { registry, catalog } = runtime;
  const { name, workflow, kind, defVersion, definition, overlap } = schedule;
  const placement = overlap === 'queue' ? { sequenceGate: sequenceGateOf(`cyclone:schedule:${name}`) } : {};
  const given = schedule.input || (await readScheduleInput(session, name, 'input'));
  if (workflow === null) {
    const { routing, input: schema } = registry.settingsFor(kind!);
    const input = await runInput(schedule, given, schema);
    return (slot) =>
      new JobSubmission(runtime, { kind: kind!, routing }, input, contextOf(runtime, slot), placement);
  }
  const own = registry.workflows.has(workflow) ? registry.compile(workflow) : undefined;
  // A graph may match the pin and yet differ in a literal. A producer has not stored its own.
  const [graph, input]: [Graph, Json] =
    own?.graph.defVersion === defVersion && catalog.cached(own.graph.hash)
      ? [own.graph, await runInput(schedule, given, own.declaration.options.input)]
      : [await catalog.load(session, definition!), await readScheduleInput(session, name, 'parsed_input')];
  return (slot) => workflowSubmission(runtime, graph, input, contextOf(runtime, slot), placement);
}

/** The names of those schedules whose `overlap: 'skip'` bars a run now. */
export async function busyAmong(
  session: Session,
  schedules: readonly StoredSchedule[],
): Promise<Set<string>> {
  const names = new Map(
    schedules.flatMap(({ overlap, lastRunId, name }) =>
      overlap === 'skip' && lastRunId ? [[lastRunId, name]] : [],
    ),
  );
  const runs = names.size === 0 ? [] : await readStatus(session, [...names.keys()]);
  return new Set(runs.filter(({ state }) => !isFinal(state)).map(({ id }) => names.get(id)!));
}

function contextOf({ options }: Runtime, slot: number): Json | null {
  const sources = (options.propagators ?? []).map((source) => ({
    name: source.name,
    capture: () => source.begin?.(),
  }));
  return captureContext(sources, { scheduledFor: slot });
}
