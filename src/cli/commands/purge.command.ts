import type { Command } from 'commander';
import type { PurgeOptions, PurgeResult } from '../../../lib/client/actions/purge.js';
import { FINAL_RUN_STATES, type FinalRunState } from '../../../lib/run/run.js';
import { counted, grouped } from '../../../lib/values/wording.js';
import { confirm, type ConfirmOptions } from '../confirm.js';
import { withEngine } from '../connect.js';
import { answer } from '../output.js';
import { choices, duration } from '../parsers.js';
import { withProgress } from '../progress.js';

interface Options extends ConfirmOptions {
  readonly olderThan: number;
  readonly state?: FinalRunState[];
  readonly dryRun?: boolean;
}

export function addPurge(program: Command): void {
  program
    .command('purge')
    .description('delete finished runs, with their steps and children')
    .requiredOption('--older-than <duration>', 'how long ago they finished, such as 30d', duration)
    .option(
      '--state <states>',
      'completed, failed, cancelled (default: completed,cancelled)',
      choices(FINAL_RUN_STATES),
    )
    .option('--dry-run', 'count what matches, and delete nothing')
    .option('-y, --yes', 'do not ask')
    .action(async (options: Options, command: Command) => {
      const result = await withEngine(command, ({ client }) =>
        purge((given) => client.purgeTerminalRuns(given), options),
      );
      answer(command, result, () => [`${result.dryRun ? 'Would delete' : 'Deleted'} ${runsIn(result)}.`]);
    });
}

async function purge(
  apply: (options: PurgeOptions) => Promise<PurgeResult>,
  options: Options,
): Promise<PurgeResult> {
  const { state: states, dryRun = false } = options;
  let { olderThan } = options;
  let total: number | undefined;
  if (dryRun || !options.yes) {
    const countedAt = performance.now();
    const plan = await withProgress('Counting', (progress) =>
      apply({ olderThan, states, dryRun: true, onProgress: ({ purged }) => progress(purged) }),
    );
    if (dryRun || plan.purged === 0) return { ...plan, dryRun };
    total = plan.purged;
    await confirm(`Delete ${runsIn(plan)} for good?`, options);
    // Runs that come of age while the person thinks are not among those that they agree to.
    olderThan += performance.now() - countedAt;
  }
  return withProgress('Deleting', (progress) =>
    apply({ olderThan, states, onProgress: ({ purged }) => progress(purged, total) }),
  );
}

function runsIn({ purged, byState }: PurgeResult): string {
  const parts = Object.entries(byState).flatMap(([state, runs]) =>
    runs > 0 ? `${grouped(runs)} ${state}` : [],
  );
  return counted(purged, 'run') + (parts.length > 0 ? ` (${parts.join(', ')})` : '');
}
