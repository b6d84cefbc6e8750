import type { Command } from 'commander';
import type {
  BulkFilter,
  BulkOptions,
  BulkOutcome,
  BulkResult,
} from '../../lib/client/actions/bulk-control.js';
import type { CancelOptions, ControlResult } from '../../lib/client/actions/control.js';
import { UNCHANGED } from '../../lib/client/actions/outcome-words.js';
import type { RunNowOptions } from '../../lib/client/actions/run-now.js';
import type { Engine } from '../../lib/engine.js';
import { InvalidArgumentError } from '../../lib/values/errors.js';
import { counted, grouped } from '../../lib/values/wording.js';
import { confirm, type ConfirmOptions } from './confirm.js';
import { withEngine } from './connect.js';
import { EXIT } from './exit.js';
import { answer, note } from './output.js';
import { withProgress } from './progress.js';
import { filterOf, type FilterOptions } from './run-filter.js';

const WORDS = {
  retry: { ask: 'Retry', doing: 'Retrying', done: 'Retried' },
  runNow: { ask: 'Expedite', doing: 'Expediting', done: 'Expedited' },
  cancel: { ask: 'Cancel', doing: 'Cancelling', done: 'Cancelled' },
  pause: { ask: 'Pause', doing: 'Pausing', done: 'Paused' },
  resume: { ask: 'Resume', doing: 'Resuming', done: 'Resumed' },
} as const;

export type Action = keyof typeof WORDS;

type OwnOptions = CancelOptions & RunNowOptions;

export interface ControlOptions extends FilterOptions, ConfirmOptions, OwnOptions {
  readonly all?: boolean;
  readonly dryRun?: boolean;
}

/** Outcomes that leave a run as the person wants it, so that a script can repeat the command. */
const AS_WANTED: Readonly<Record<Action, readonly BulkOutcome[]>> = {
  retry: [],
  runNow: [],
  cancel: ['already-ending'],
  pause: ['already-paused'],
  resume: ['not-paused'],
};

const verbOf = (action: Action): string => WORDS[action].ask.toLowerCase();

/** One id is acted on at once. Anything more is counted first, and confirmed. */
export async function controlRuns(
  action: Action,
  ids: string[],
  options: ControlOptions,
  command: Command,
): Promise<void> {
  const conditions = filterOf(options);
  const hasConditions = Object.values(conditions).some((value) => value !== undefined);
  if (ids.length === 0 && !hasConditions && !options.all) {
    throw new InvalidArgumentError(
      `Say which runs to ${verbOf(action)}: give ids, a filter such as --name, or --all.`,
    );
  }
  await withEngine(command, (engine) =>
    ids.length === 1 && !hasConditions && !options.dryRun
      ? controlOne(engine, action, ids[0]!, options, command)
      : controlMany(
          engine,
          action,
          { ...conditions, all: options.all, ids: ids.length > 0 ? ids : undefined },
          options,
          command,
        ),
  );
}

async function controlOne(
  { client }: Engine,
  action: Action,
  id: string,
  options: ControlOptions,
  command: Command,
): Promise<void> {
  const run = client.run(id);
  const control: (own: OwnOptions) => Promise<ControlResult> = run[action].bind(run);
  const result = await control(ownOptions(action, options));
  const { changed, outcome, state } = result;
  answer(command, result, () => [
    changed
      ? `${WORDS[action].done} run ${run.id}. Its state is now ${state}.`
      : `Nothing changed: run ${run.id} ${UNCHANGED[outcome] ?? outcome}. Its state is ${state}.`,
  ]);
  if (outcome === 'not-failed' && state === 'running')
    note('To end the wait between two attempts, use runs run-now.');
  const isAsWanted = AS_WANTED[action].includes(outcome) || (action === 'cancel' && state === 'cancelled');
  if (!changed && !isAsWanted) process.exitCode = EXIT.failed;
}

async function controlMany(
  { client, runtime }: Engine,
  action: Action,
  filter: BulkFilter,
  options: ControlOptions,
  command: Command,
): Promise<void> {
  const { dryRun, yes } = options;
  const { ask, doing } = WORDS[action];
  const apply = (runs: BulkFilter, bulk: BulkOptions): Promise<BulkResult> =>
    client.runs[action](runs, { ...bulk, ...ownOptions(action, options) });

  let total: number | undefined;
  if (dryRun || !yes) {
    const plan = await withProgress('Counting', () => apply(filter, { dryRun: true }));
    if (dryRun || plan.matched === 0)
      return report(command, action, filter, { ...plan, dryRun: Boolean(dryRun) });
    total = plan.matched;
    // Runs that are made while the person thinks are not among those that they agree to.
    const countedAt = Math.min(runtime.clock.now() + 1, filter.createdBefore?.getTime() ?? Infinity);
    if (!filter.ids) filter = { ...filter, createdBefore: new Date(countedAt) };
    await confirm(`${ask} ${counted(total, 'run')}?`, options);
  }
  const result = await withProgress(doing, (progress) =>
    apply(filter, { onProgress: ({ matched }) => progress(matched, total) }),
  );
  report(command, action, filter, result);
}

/** The client refuses an option that an action does not take. */
function ownOptions(action: Action, { compensate, reason, includeDelayed }: ControlOptions): OwnOptions {
  if (action === 'cancel') return { compensate, reason };
  return action === 'runNow' ? { includeDelayed } : {};
}

function report(command: Command, action: Action, filter: BulkFilter, result: BulkResult): void {
  const { dryRun, matched, changed, errors } = result;
  const unchanged = (Object.entries(result.outcomes) as [BulkOutcome, number][]).filter(
    ([outcome]) => outcome in UNCHANGED,
  );
  answer(command, result, () => [
    dryRun
      ? `Would try to ${verbOf(action)} ${counted(matched, 'run')}. Nothing was changed.`
      : `${WORDS[action].done} ${grouped(changed)} of ${counted(matched, 'matching run')}.`,
    ...unchanged.map(([outcome, runs]) => `  ${counted(runs, 'run')} ${UNCHANGED[outcome]}.`),
    ...errors.map(({ runId, message }) => `  ${runId}: ${message}`),
  ]);
  // On a busy queue, some of what a filter matches finishes before its turn, or is in no backoff.
  const harmless = [...AS_WANTED[action], ...(filter.ids ? [] : ['already-finished', 'not-delayed'])];
  if (unchanged.some(([outcome]) => !harmless.includes(outcome))) process.exitCode = EXIT.failed;
}
