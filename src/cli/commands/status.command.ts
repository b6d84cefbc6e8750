import type { Command } from 'commander';
import { counted, grouped } from '../../../lib/values/wording.js';
import { withEngine } from '../connect.js';
import { EXIT } from '../exit.js';
import { some } from '../format.js';
import { answer } from '../output.js';
import { fields } from '../table.js';
import { queueTable } from './queues.command.js';

/** Counting stops here, which keeps the command quick however much has failed. */
const MAX_COUNTED = 10_000;

export function addStatus(program: Command): void {
  program
    .command('status')
    .description('workers, queues, recent outcomes, and whatever is stuck')
    .action((_, command: Command) => showStatus(command));
}

function showStatus(command: Command): Promise<void> {
  return withEngine(command, async (engine) => {
    const { client, runtime } = engine;
    await engine.open();
    const [health, workers, queues, schedules, minutes, failedRuns] = await Promise.all([
      client.health(),
      client.workers.list(),
      client.queues.list(),
      client.schedules.list(),
      client.stats.throughput({ last: '1h' }),
      client.runs.count({ state: 'failed' }, { upTo: MAX_COUNTED }),
    ]);
    const sum = (outcome: 'completed' | 'retried' | 'discarded'): number =>
      minutes.reduce((total, minute) => total + minute[outcome], 0);
    const lastHour = { completed: sum('completed'), retried: sum('retried'), discarded: sum('discarded') };
    const builds = [...new Set(workers.flatMap(({ build }) => build ?? []))];
    const problems = [
      ...health.problems,
      ...schedules.flatMap(({ name, status, pinMatched, consecutiveFailures, lastError }) => {
        if (status === 'paused') return [];
        if (consecutiveFailures > 0) return `Schedule "${name}" cannot make its runs: ${lastError}`;
        return pinMatched ? [] : `No live worker can fire schedule "${name}".`;
      }),
    ];

    const status = {
      schema: runtime.schema,
      workers: workers.length,
      builds,
      lastHour,
      failedRuns,
      queues,
      problems,
    };
    answer(command, status, () => [
      ...fields({
        Schema: runtime.schema,
        Workers: `${workers.length} live${builds.length > 0 ? ` (${some(builds)})` : ''}`,
        'Last hour': Object.entries(lastHour)
          .map(([outcome, steps]) => `${counted(steps, 'step')} ${outcome}`)
          .join(', '),
        'Failed runs': failedRuns < MAX_COUNTED ? failedRuns : `${grouped(MAX_COUNTED)} or more`,
      }),
      '',
      ...queueTable(queues),
      ...(problems.length > 0 ? ['', 'Problems', ...problems.map((problem) => `  ${problem}`)] : []),
    ]);
    if (problems.length > 0) process.exitCode = EXIT.failed;
  });
}
