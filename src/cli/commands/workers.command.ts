import type { Command } from 'commander';
import { withEngine } from '../connect.js';
import { relative, some } from '../format.js';
import { answer } from '../output.js';
import { table } from '../table.js';

export function addWorkers(program: Command): void {
  program
    .command('workers')
    .description('list live workers')
    .action(async (_, command: Command) => {
      const workers = await withEngine(command, ({ client }) => client.workers.list());
      answer(command, workers, () =>
        table(
          workers,
          {
            id: ({ id }) => id,
            host: ({ host }) => host,
            pid: ({ pid }) => String(pid),
            build: ({ build }) => build,
            started: ({ startedAt }) => relative(startedAt),
            heartbeat: ({ heartbeatAt }) => relative(heartbeatAt),
            queues: ({ queues }) => (queues ? some(queues) : 'all'),
            kinds: ({ kinds }) => some(kinds),
          },
          'No worker is live.',
        ),
      );
    });
}
