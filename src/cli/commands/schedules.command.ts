import type { Command } from 'commander';
import type { ScheduleInfo } from '../../../lib/client/operations/schedule-info.js';
import { CycloneError } from '../../../lib/values/cyclone.error.js';
import { confirm, type ConfirmOptions } from '../confirm.js';
import { withEngine } from '../connect.js';
import { relative } from '../format.js';
import { answer } from '../output.js';
import { table } from '../table.js';

export function addSchedules(program: Command): void {
  const schedules = program
    .command('schedules')
    .description('list, pause, resume, trigger and delete schedules');
  schedules
    .command('list', { isDefault: true })
    .description('each schedule, with its next and last fire')
    .action(async (_, command: Command) => {
      const list = await withEngine(command, ({ client }) => client.schedules.list());
      answer(command, list, () => scheduleTable(list));
    });
  schedules
    .command('pause <name>')
    .description('stop firing until it is resumed')
    .action((name: string, _, command: Command) => setPaused(command, name, 'pause'));
  schedules
    .command('resume <name>')
    .description('go on from the next slot')
    .action((name: string, _, command: Command) => setPaused(command, name, 'resume'));
  schedules
    .command('trigger <name>')
    .description('make a run now, and print its id')
    .action(async (name: string, _, command: Command) => {
      const { id, duplicate } = await withEngine(command, ({ client }) => client.schedules.trigger(name));
      answer(command, { id, duplicate }, () => [
        duplicate ? `${id} (still unfinished, so no run was made)` : id,
      ]);
    });
  schedules
    .command('delete <name>')
    .description('remove a run-time or orphaned schedule, and leave its runs')
    .option('-y, --yes', 'do not ask')
    .action(async (name: string, options: ConfirmOptions, command: Command) => {
      await confirm(`Delete schedule "${name}"?`, options);
      if (!(await withEngine(command, ({ client }) => client.schedules.delete(name)))) {
        throw new CycloneError(
          'SCHEDULE_NOT_FOUND',
          `No schedule is named "${name}". See \`cyclone schedules\`.`,
        );
      }
      answer(command, { name, changed: true }, () => [`Schedule "${name}" is deleted.`]);
    });
}

async function setPaused(command: Command, name: string, action: 'pause' | 'resume'): Promise<void> {
  const changed = await withEngine(command, ({ client }) => client.schedules[action](name));
  const paused = action === 'pause';
  answer(command, { name, changed, paused }, () => [
    `Schedule "${name}" ${changed ? 'is now' : 'was already'} ${paused ? 'paused' : 'active'}.`,
  ]);
}

function scheduleTable(schedules: readonly ScheduleInfo[]): string[] {
  return table(
    schedules,
    {
      name: ({ name }) => name,
      target: ({ target }) => target,
      cron: ({ cron }) => cron,
      zone: ({ timezone }) => timezone,
      status: ({ status }) => status,
      next: ({ nextFireAt }) => relative(nextFireAt),
      last: ({ lastFireAt }) => relative(lastFireAt),
      pin: ({ pinMatched }) => (pinMatched ? 'matched' : 'no worker'),
      failures: ({ consecutiveFailures }) => consecutiveFailures || undefined,
      error: ({ lastError }) => lastError,
    },
    'There are no schedules.',
  );
}
