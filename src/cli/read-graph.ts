import { toQuery } from '../../lib/client/queries/run-filter.js';
import type { Engine } from '../../lib/engine.js';
import type { Graph } from '../../lib/graph/graph.js';
import { readWorkflowHash } from '../../lib/store/fleet/registrations.js';
import { listRuns } from '../../lib/store/queries/list-runs.js';
import { InvalidArgumentError, RunNotFoundError, UnknownWorkflowError } from '../../lib/values/errors.js';
import { parseId } from '../../lib/values/ids.js';

/** The graph that a run was submitted with, or the one last registered under a workflow's name. */
export async function readGraph(engine: Engine, subject: string): Promise<Graph> {
  const { calls, catalog } = engine.runtime;
  await engine.open();
  const id = parseId(subject);
  if (id === undefined) {
    const hash = await readWorkflowHash(calls, subject);
    if (hash === undefined) throw new UnknownWorkflowError(subject);
    return catalog.load(calls, hash);
  }
  const [run] = await listRuns(calls, toQuery({ ids: [id] }), 1);
  if (!run) throw new RunNotFoundError(id);
  if (run.definition === null)
    throw new InvalidArgumentError(`Run ${id} is a plain job, so it has no graph.`);
  return catalog.load(calls, run.definition);
}
