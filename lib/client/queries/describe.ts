import { isFinal } from '../../run/run.js';
import { decodeContext } from '../../runtime/run-context.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Session } from '../../store/connection/session.js';
import { readSnapshots, type RunSnapshot } from '../../store/queries/read-snapshots.js';
import type { RunHeader } from '../../store/queries/run-header.js';
import { toDate } from '../../values/date.js';
import { RunNotFoundError } from '../../values/errors.js';
import { timeOfId } from '../../values/ids.js';
import { checkFlag, checkOptions } from '../../values/limits.js';
import type { ClientServices } from '../services.js';
import { NodeDescriber } from './describe-node.js';
import { describeStep, payloadsOf } from './describe-step.js';
import type { RunDescription, RunSummary } from './description.js';

export interface DescribeOptions {
  /** Adds the inputs and outputs of the run and its nodes, up to 16 KiB each. */
  readonly payloads?: boolean;
}

export async function describeRun(
  { runtime, lifecycle }: ClientServices,
  id: string,
  options: DescribeOptions,
): Promise<RunDescription> {
  checkOptions(options, ['payloads'], 'options');
  const payloads = checkFlag(options.payloads ?? false, 'payloads');
  await lifecycle.open();
  const [snapshot] = await readSnapshots(runtime.calls, [id], payloads);
  if (!snapshot) throw new RunNotFoundError(id);
  return describeSnapshot(runtime, runtime.calls, snapshot);
}

export async function describeSnapshot(
  runtime: Runtime,
  session: Session,
  run: RunSnapshot,
): Promise<RunDescription> {
  const common = { ...summarize(run), scheduledFor: toDate(decodeContext(run.context).scheduledFor) };
  if (run.definition === null) {
    const row = (run.nodes![0]!.live ?? run.nodes![0]!.finished)!;
    const step = describeStep(run.id, undefined, row);
    return {
      ...common,
      deadlineAt: toDate(row.deadlineAt),
      resultNode: null,
      compensation: null,
      ...payloadsOf(row),
      steps: [{ ...step, type: 'step', dependsOn: [], skipped: false, items: null, compensation: null }],
    };
  }
  const graph = await runtime.catalog.load(session, run.definition);
  const nodes = new NodeDescriber(run, graph);
  const { result } = graph.definition;
  const resultRow = run.state === 'completed' ? run.nodes?.find(({ node }) => node === result) : undefined;
  return {
    ...common,
    deadlineAt: toDate(run.progress.deadlineAt),
    resultNode: result === undefined ? null : graph.nodes[result]!.id,
    compensation: compensationOf(run),
    ...payloadsOf({ input: run.input, output: resultRow?.finished?.output }),
    steps: graph.nodes.map((_, index) => nodes.describe(index)),
  };
}

export function summarize(run: RunHeader): RunSummary {
  const { id, name, state, defVersion, parent } = run;
  return {
    id,
    type: run.definition === null ? 'job' : 'workflow',
    name,
    state,
    defVersion,
    parent,
    metadata: decodeContext(run.context).metadata ?? {},
    error: run.failure,
    // The id's own time, so that it agrees exactly with a list's order and with its time filters.
    createdAt: new Date(timeOfId(id)),
    pausedAt: toDate(run.pausedAt),
    finishedAt: toDate(run.finishedAt),
  };
}

function compensationOf({ progress, state }: RunSnapshot): RunDescription['compensation'] {
  if (progress.compensation !== 'ran') return progress.compensation;
  return isFinal(state) ? 'completed' : 'running';
}
