import type { BulkResult } from '../../../lib/client/actions/bulk-control.js';
import type { ControlResult } from '../../../lib/client/actions/control.js';
import type { SignalResult } from '../../../lib/client/actions/signal.js';
import type { CycloneClient } from '../../../lib/client/cyclone-client.js';
import type {
  ListedRun,
  NodeDescription,
  RunDescription,
  StepDescription,
} from '../../../lib/client/queries/description.js';
import type { RunFilter } from '../../../lib/client/queries/run-filter.js';
import type { RunState, StepState } from '../../../lib/run/run.js';
import { RunNotFoundError } from '../../../lib/values/errors.js';
import { parseId } from '../../../lib/values/ids.js';
import { parseJson } from '../../../lib/values/json-input.js';
import type { Fields } from './fields.js';
import type { Presenter, ShownPayloads, ShownRun, ShownStep } from './presenter.js';

const RUNS_A_PAGE = 50;
const STEPS_A_PAGE = 10;
const CONTROLS = ['retry', 'runNow', 'cancel', 'pause', 'resume'] as const;
const REASON = 'Cancelled from the dashboard';

export interface Page<T> {
  readonly items: T[];
  readonly more: boolean;
}

export type ShownNode = Omit<ShownStep<NodeDescription>, 'compensation'> & {
  readonly compensation: ShownStep<StepDescription> | null;
};

/** The routes that find runs, show them and change them. The client checks the values. */
export class RunsApi {
  constructor(
    private readonly client: CycloneClient,
    private readonly presenter: Presenter,
  ) {}

  readonly list = async (fields: Fields): Promise<Page<ShownRun<ListedRun>>> => {
    const search = fields.optional('search');
    const filter = search ? { ids: await this.#idsFor(search) } : filterOf(fields);
    const before = fields.optional('before');
    const runs = await this.client.runs.list({ ...filter, before, limit: RUNS_A_PAGE + 1 });
    return pageOf(
      runs.map((run) => this.presenter.listedRun(run)),
      RUNS_A_PAGE,
    );
  };

  readonly describe = async (
    fields: Fields,
  ): Promise<ShownRun<Omit<RunDescription, 'steps'>> & { nodes: ShownNode[] }> => {
    const { steps, ...run } = await this.client.run(fields.text('id')).describe();
    const nodes = steps.map((node) => ({
      ...this.presenter.step(node, run.name),
      compensation: node.compensation && this.presenter.step(node.compensation, run.name),
    }));
    return { ...this.presenter.run(run), nodes };
  };

  /** Apart from `describe`, which an open page repeats. */
  readonly payloads = async (fields: Fields): Promise<ShownPayloads> => {
    const run = await this.client.run(fields.text('id')).describe({ payloads: true });
    return this.presenter.payloads(run, { name: run.name });
  };

  readonly steps = async (fields: Fields): Promise<Page<ShownStep<StepDescription>>> => {
    const id = fields.text('id');
    const [run] = await this.client.runs.list({ ids: [id] });
    if (!run) throw new RunNotFoundError(id);
    const steps = await this.client.run(id).steps({
      node: fields.optional('node'),
      state: fields.optional('state')?.split(',') as StepState[] | undefined,
      after: fields.optional('after'),
      limit: STEPS_A_PAGE + 1,
    });
    return pageOf(
      steps.map((step) => this.presenter.step(step, run.name)),
      STEPS_A_PAGE,
    );
  };

  readonly control = (fields: Fields): Promise<ControlResult> => {
    const run = this.client.run(fields.text('id'));
    const action = fields.choice('action', CONTROLS);
    if (action !== 'cancel') return run[action]();
    return run.cancel({ compensate: fields.optional('compensate') !== 'false', reason: REASON });
  };

  readonly signal = (fields: Fields): Promise<SignalResult> => {
    const json = fields.optional('payload')?.trim();
    const payload = json ? parseJson(json, 'The payload') : undefined;
    return this.client.run(fields.text('id')).signal(fields.text('name'), payload);
  };

  /** Counts what a bulk action would reach. Sent back with it, `createdBefore` spares the runs made since. */
  readonly preview = async (fields: Fields): Promise<{ matched: number; createdBefore: Date }> => {
    const [newest] = await this.client.runs.list({ ...filterOf(fields), limit: 1 });
    const createdBefore = new Date(newest ? newest.createdAt.getTime() + 1 : 0);
    const action = fields.choice('action', CONTROLS);
    const { matched } = await this.client.runs[action](
      { ...filterOf(fields), createdBefore },
      { dryRun: true },
    );
    return { matched, createdBefore };
  };

  readonly bulk = (fields: Fields): Promise<BulkResult> => {
    const action = fields.choice('action', CONTROLS);
    return this.client.runs[action](filterOf(fields), action === 'cancel' ? { reason: REASON } : {});
  };

  /** A key may look like an id, and a step's id starts with its run's. */
  async #idsFor(search: string): Promise<string[]> {
    const id = parseId(search.split('.')[0]);
    return [...(id ? [id] : []), ...(await this.client.runs.idsWithKey(search))];
  }
}

function filterOf(fields: Fields): RunFilter {
  return {
    name: fields.optional('name'),
    state: fields.optional('state') as RunState | undefined,
    parentId: fields.optional('parent'),
    createdAfter: fields.date('createdAfter'),
    createdBefore: fields.date('createdBefore'),
    ids: fields.optional('ids')?.split(','),
  };
}

function pageOf<T>(items: T[], size: number): Page<T> {
  return { items: items.slice(0, size), more: items.length > size };
}
