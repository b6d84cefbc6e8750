import { Facts } from '../../run/facts.js';
import type { Run } from '../../run/run.js';
import type { Runtime } from '../../runtime/runtime.js';
import { storedInputs, unfinishedRuns } from '../../store/fleet/unfinished-work.js';
import { readFacts, type Wanted } from '../../store/runs/read-facts.js';
import type { InputAudit } from './input-audit.js';
import { Forecast } from './upcoming-inputs.js';

/** Bytes of large outputs that are in memory at a time, unless a single run needs more. */
const BUDGET = 16 * 2 ** 20;

/** Runs come first, so that a node which gets its step meanwhile is seen twice rather than never. */
export async function checkInputs(runtime: Runtime, audit: InputAudit): Promise<void> {
  const { calls, features } = runtime;
  const kinds = [...audit.judges.keys()];
  if (kinds.length === 0) return;
  for await (const runs of unfinishedRuns(calls, kinds, features)) await checkRuns(runtime, audit, runs);
  for await (const steps of storedInputs(calls, kinds)) {
    for (const { kind, runId, input } of steps) await audit.add(kind, 'stored', runId, { json: input });
  }
}

async function checkRuns(runtime: Runtime, audit: InputAudit, runs: readonly Run[]): Promise<void> {
  const { calls, catalog, settings } = runtime;
  const open = new Map<string, { forecast: Forecast; wanted: Wanted[] }>();
  for (const run of runs) {
    const graph = await catalog.load(calls, run.definition);
    const facts = new Facts();
    const forecast = new Forecast(graph, run, facts, runtime.surroundings(), (kind) =>
      audit.judges.has(kind),
    );
    open.set(run.id, { forecast, wanted: forecast.needs().map((need) => ({ runId: run.id, need, facts })) });
  }
  const isMissing = ({ facts, need }: Wanted): boolean => facts.get(need) === undefined;
  while (open.size > 0) {
    const missing = [...open.values()].flatMap(({ wanted }) => wanted.filter(isMissing));
    await readFacts(calls, missing, { budget: BUDGET, maxPayloadBytes: settings.maxPayloadBytes });
    for (const [runId, { forecast, wanted }] of open) {
      if (wanted.some(isMissing)) continue;
      open.delete(runId);
      for (const input of forecast.inputs()) await audit.add(input.kind, 'upcoming', runId, input);
    }
  }
}
