import type { Command } from 'commander';
import type { CycloneClient } from '../../../lib/client/cyclone-client.js';
import type { Health } from '../../../lib/client/operations/health.js';
import type { ScheduleInfo } from '../../../lib/client/operations/schedule-info.js';
import type { ThroughputPoint } from '../../../lib/client/operations/stats.js';
import type { WorkerInfo } from '../../../lib/deploy/workers.js';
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

interface Readings {
  readonly health: Health;
  readonly workers: readonly WorkerInfo[];
  readonly schedules: readonly ScheduleInfo[];
  readonly minutes: readonly ThroughputPoint[];
  readonly failedRuns: number;
}

async function readInTurn(client: CycloneClient): Promise<Readings> {
  return {
    health: await client.health(),
    workers: await client.workers.list(),
    schedules: await client.schedules.list(),
    minutes: await client.stats.throughput({ last: '1h' }),
    failedRuns: await client.runs.count({ state: 'failed' }, { upTo: MAX_COUNTED }),
  };
}

function showStatus(command: Command): Promise<void> {
  return withEngine(command, async (engine) => {
    const { client, runtime } = engine;
    await engine.open();
    // Only the count of the queues takes time. Opening a connection for each other read would cost more than it saved.
    const [queues, { health, workers, schedules, minutes, failedRuns }] = await Promise.all([
      client.queues.list(),
      readInTurn(client),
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
