import { isWorkNode, type Graph } from '../../graph/graph.js';
import { NO_ITEM, STEP_STATES, type StepState } from '../../run/run.js';
import { listRuns } from '../../store/queries/list-runs.js';
import { readSteps, type StepRange } from '../../store/queries/read-steps.js';
import { InvalidArgumentError, RunNotFoundError } from '../../values/errors.js';
import { checkFlag, checkOptions } from '../../values/limits.js';
import { show } from '../../values/text.js';
import type { ClientServices } from '../services.js';
import { describeStep } from './describe-step.js';
import type { StepDescription } from './description.js';
import { checkPageSize, checkStates, toQuery } from './run-filter.js';

export interface StepsOptions {
  /** A node's id. */
  readonly node?: string;
  readonly state?: StepState | readonly StepState[];
  /** The `stepId` of the last step of the page before. */
  readonly after?: string;
  /** Default 100, at most 1,000. */
  readonly limit?: number;
  /** False leaves out inputs and outputs. */
  readonly payloads?: boolean;
}

/** What follows the run's id in a step's id. */
const POSITION = /^(?:\.(undo)?(\d{1,9})(?:\.(\d{1,9}))?)?$/;

export async function listSteps(
  { runtime, lifecycle }: ClientServices,
  runId: string,
  options: StepsOptions,
): Promise<StepDescription[]> {
  checkOptions(options, ['node', 'state', 'after', 'limit', 'payloads'], 'options');
  const states = checkStates(options.state ?? STEP_STATES, STEP_STATES, 'state');
  const limit = checkPageSize(options.limit);
  const payloads = checkFlag(options.payloads ?? true, 'payloads');
  await lifecycle.open();
  const [run] = await listRuns(runtime.calls, toQuery({ ids: [runId] }), 1);
  if (!run) throw new RunNotFoundError(runId);
  const graph =
    run.definition === null ? undefined : await runtime.catalog.load(runtime.calls, run.definition);

  let ranges = rangesOf(graph);
  if (options.after !== undefined) ranges = rangesAfter(ranges, runId, options.after);
  if (options.node !== undefined) {
    const index = graph?.indexOf(options.node) ?? -1;
    if (index < 0) {
      throw new InvalidArgumentError(
        `Run ${runId} has no node ${show(options.node)}. Its describe() lists the nodes that it has.`,
      );
    }
    ranges = ranges.filter(({ node }) => node === index || node === ~index);
  }
  const rows = await readSteps(runtime.calls, runId, { ranges, states, limit, payloads });
  return rows.map((row) => describeStep(runId, graph?.nodes[row.node < 0 ? ~row.node : row.node], row));
}

/** Nodes in order, then compensations. A fan-out gives its items, and not the row that sums them up. */
function rangesOf(graph: Graph | undefined): StepRange[] {
  if (!graph) return [{ node: 0, from: NO_ITEM, hasChildren: false }];
  const own: StepRange[] = [];
  const undoes: StepRange[] = [];
  graph.nodes.forEach((node, index) => {
    const from = node.type === 'forEach' ? 0 : NO_ITEM;
    const work = isWorkNode(node) ? node : undefined;
    own.push({ node: index, from, hasChildren: work?.child !== undefined });
    if (work?.compensate) undoes.push({ node: ~index, from, hasChildren: false });
  });
  return [...own, ...undoes];
}

function rangesAfter(ranges: readonly StepRange[], runId: string, stepId: string): StepRange[] {
  const isOurs = typeof stepId === 'string' && stepId.startsWith(runId);
  const match = isOurs ? POSITION.exec(stepId.slice(runId.length)) : null;
  const [, undo, index = 0, item = NO_ITEM] = match ?? [];
  const position = ranges.findIndex(({ node }) => node === (undo ? ~Number(index) : Number(index)));
  if (!match || position < 0) {
    throw new InvalidArgumentError(`after must be the stepId of a step of this run, but is ${show(stepId)}.`);
  }
  return [{ ...ranges[position]!, from: Number(item) + 1 }, ...ranges.slice(position + 1)];
}
