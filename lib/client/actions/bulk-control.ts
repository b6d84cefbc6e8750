import type { RunState } from '../../run/run.js';
import { isolating, isOutage } from '../../runtime/batcher.js';
import type { Runtime } from '../../runtime/runtime.js';
import { countRuns, listRuns, type RunQuery } from '../../store/queries/list-runs.js';
import type { RunHeader } from '../../store/queries/run-header.js';
import { FeatureUnsupportedError, InvalidArgumentError } from '../../values/errors.js';
import { checkFlag } from '../../values/limits.js';
import { slices } from '../../values/slices.js';
import { toStoredError } from '../../values/stored-error.js';
import { FILTER_FIELDS, toQuery, type RunFilter } from '../queries/run-filter.js';
import type { ClientServices } from '../services.js';
import { CONTROL_BATCH, controlRuns, type Control, type ControlResult } from './control.js';

export interface BulkFilter extends RunFilter {
  /** Must be true where no other condition is given. */
  readonly all?: boolean;
}

export interface BulkOptions<Progress = BulkResult> {
  /** Counts what matches, and changes nothing. */
  readonly dryRun?: boolean;
  /** Gets the totals so far after each batch. If it throws, the action stops there. */
  readonly onProgress?: (progress: Progress) => unknown;
}

/** `not-found`: one of `ids` is unknown or fails the filter. `error`: the attempt to change it threw. */
export type BulkOutcome = ControlResult['outcome'] | 'not-found' | 'error';

/** What a bulk action did. */
export interface BulkResult {
  readonly dryRun: boolean;
  readonly matched: number;
  readonly changed: number;
  readonly outcomes: Readonly<Partial<Record<BulkOutcome, number>>>;
  /** The first 100 runs whose outcome is `error`. */
  readonly errors: readonly { readonly runId: string; readonly code?: string; readonly message: string }[];
}

const KEPT_ERRORS = 100;

/** What each action looks at when the filter names no state, so that it does not wade through history. */
const DEFAULT_STATES: Record<Control['type'], readonly RunState[]> = {
  cancel: ['running', 'paused', 'compensating'],
  pause: ['running', 'compensating'],
  resume: ['paused'],
  retry: ['failed'],
  runNow: ['running', 'compensating'],
};

export function checkBulkOptions({ dryRun = false, onProgress }: BulkOptions<never>): boolean {
  if (onProgress !== undefined && typeof onProgress !== 'function') {
    throw new InvalidArgumentError('onProgress must be a function.');
  }
  return checkFlag(dryRun, 'dryRun');
}

export async function controlMany(
  { runtime, lifecycle }: ClientServices,
  filter: BulkFilter,
  event: Control,
  options: BulkOptions,
): Promise<BulkResult> {
  const query = bulkQuery(filter, event);
  const tally = new Tally(checkBulkOptions(options));
  await lifecycle.open();
  if (tally.dryRun) {
    tally.matched = await countRuns(runtime.calls, query);
  } else {
    for await (const page of pagesOf(runtime, query)) {
      tally.matched += page.length;
      // Jobs and workflow runs commit apart. Kept apart, a batch that fails has changed nothing and can be split.
      for (const jobs of [true, false]) {
        const ids = page.filter(({ definition }) => (definition === null) === jobs).map(({ id }) => id);
        if (ids.length > 0) await controlBatch(runtime, ids, event, tally);
      }
      await options.onProgress?.(tally.result());
    }
  }
  if (query.ids) tally.count('not-found', query.ids.length - tally.matched);
  return tally.result();
}

function bulkQuery(filter: BulkFilter, { type }: Control): RunQuery {
  const query = toQuery(filter, ['all']);
  if (filter.all !== true && FILTER_FIELDS.every((field) => (filter[field] ?? null) === null)) {
    throw new InvalidArgumentError(
      `An empty filter would apply ${type}() to every run. Give a condition, or { all: true } if you mean that.`,
    );
  }
  if (query.ids) return query;
  // An action reaches children through their parent. Cancelling a child first would fail the parent instead.
  const parentId = query.parentId ?? null;
  return { ...query, parentId, states: filter.state === undefined ? DEFAULT_STATES[type] : query.states };
}

/** Pages go from new to old, so each run is met once, and runs made meanwhile are left alone. */
async function* pagesOf(runtime: Runtime, query: RunQuery): AsyncGenerator<RunHeader[]> {
  if (query.ids) {
    // Oldest first, which puts a parent before its children.
    for (const ids of slices(query.ids.toSorted(), CONTROL_BATCH)) {
      yield await listRuns(runtime.calls, { ...query, ids }, CONTROL_BATCH);
    }
    return;
  }
  for (let { before } = query; ;) {
    const page = await listRuns(runtime.calls, { ...query, before }, CONTROL_BATCH);
    if (page.length > 0) yield page;
    if (page.length < CONTROL_BATCH) return;
    before = page.at(-1)!.id;
  }
}

function controlBatch(runtime: Runtime, ids: string[], event: Control, tally: Tally): Promise<void> {
  return isolating(
    ids.toSorted(),
    async (some) => {
      const results = await controlRuns(runtime, some, event);
      for (const { outcome, changed } of results) {
        tally.count(outcome, 1);
        if (changed) tally.changed++;
      }
      tally.count('not-found', some.length - results.length);
    },
    ([id], error) => {
      // A worker that is too old to pause is no more one run's fault than an outage is.
      if (isOutage(error) || (event.type === 'pause' && error instanceof FeatureUnsupportedError))
        throw error;
      tally.fail(id!, error);
    },
  );
}

class Tally {
  matched = 0;
  changed = 0;
  readonly #outcomes: Partial<Record<BulkOutcome, number>> = {};
  readonly #errors: BulkResult['errors'][number][] = [];

  constructor(readonly dryRun: boolean) {}

  count(outcome: BulkOutcome, runs: number): void {
    if (runs > 0) this.#outcomes[outcome] = (this.#outcomes[outcome] ?? 0) + runs;
  }

  fail(runId: string, error: unknown): void {
    this.count('error', 1);
    const { code, message } = toStoredError(error);
    if (this.#errors.length < KEPT_ERRORS) this.#errors.push({ runId, code, message });
  }

  result(): BulkResult {
    const { dryRun, matched, changed } = this;
    return { dryRun, matched, changed, outcomes: { ...this.#outcomes }, errors: [...this.#errors] };
  }
}
