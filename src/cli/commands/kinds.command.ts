import type { Command } from 'commander';
import type { KindInfo } from '../../../lib/deploy/kinds.js';
import { withEngine } from '../connect.js';
import { some } from '../format.js';
import { answer } from '../output.js';
import { withProgress } from '../progress.js';
import { table } from '../table.js';

export function addKinds(program: Command): void {
  const kinds = program.command('kinds').description('list, retire and restore kinds of step');
  kinds
    .command('list', { isDefault: true })
    .description('the work left of each kind, and who serves it')
    .action(async (_, command: Command) => {
      const list = await withEngine(command, ({ client }) => client.kinds.list());
      answer(command, list, () => kindTable(list));
    });
  kinds
    .command('retire <kind>')
    .description('prove that nothing needs a kind, and bar new work of it')
    .action(async (kind: string, _, command: Command) => {
      const result = await withEngine(command, ({ client }) =>
        withProgress('Retiring', () => client.kinds.retire(kind)),
      );
      answer(command, result, () => [
        `Kind "${kind}" ${result.changed ? 'is now' : 'was already'} retired. Its handler can be deleted.`,
      ]);
    });
  kinds
    .command('restore <kind>')
    .description('undo a retirement')
    .action(async (kind: string, _, command: Command) => {
      const result = await withEngine(command, ({ client }) => client.kinds.restore(kind));
      answer(command, result, () => [
        `Kind "${kind}" ${result.changed ? 'is restored' : 'was not retired'}.`,
      ]);
    });
}

function kindTable(kinds: readonly KindInfo[]): string[] {
  return table(
    kinds,
    {
      kind: ({ kind }) => kind,
      status: statusOf,
      unfinished: ({ unfinished }) => unfinished,
      available: ({ available }) => available,
      running: ({ running }) => running,
      unreached: ({ unreached }) => unreached,
      failed: ({ failed }) => failed,
      workers: ({ liveWorkers }) => liveWorkers,
      schedules: ({ schedules }) => some(schedules),
    },
    'No worker has registered a kind yet.',
  );
}

function statusOf({ retired, safeToRetire, liveWorkers }: KindInfo): string {
  if (retired) return 'retired';
  if (safeToRetire) return 'drained';
  return liveWorkers === 0 ? 'unserved' : 'in use';
}
