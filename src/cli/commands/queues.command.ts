import type { Command } from 'commander';
import type { QueueInfo } from '../../../lib/client/operations/queues.js';
import { withEngine } from '../connect.js';
import { span } from '../format.js';
import { answer, note } from '../output.js';
import { table } from '../table.js';

export function addQueues(program: Command): void {
  const queues = program.command('queues').description('list, pause and resume queues');
  queues
    .command('list', { isDefault: true })
    .description('depth and oldest wait of each queue')
    .action(async (_, command: Command) => {
      const list = await withEngine(command, ({ client }) => client.queues.list());
      answer(command, list, () => queueTable(list));
    });
  queues
    .command('pause <queue>')
    .description('let running steps finish, and start no more')
    .action((name: string, _, command: Command) => setPaused(command, name, 'pause'));
  queues
    .command('resume <queue>')
    .description('start steps again')
    .action((name: string, _, command: Command) => setPaused(command, name, 'resume'));
}

export function queueTable(queues: readonly QueueInfo[]): string[] {
  return table(
    queues,
    {
      queue: ({ name }) => name,
      status: ({ pausedAt }) => (pausedAt ? 'paused' : 'active'),
      available: ({ available }) => available,
      running: ({ running }) => running,
      scheduled: ({ scheduled }) => scheduled,
      pending: ({ pending }) => pending,
      paused: ({ paused }) => paused,
      workers: ({ liveWorkers }) => liveWorkers,
      'oldest wait': ({ oldestAvailableAt: since }) => since && span(Date.now() - since.getTime()),
    },
    'No queue has work, and no worker has registered one.',
  );
}

function setPaused(command: Command, name: string, action: 'pause' | 'resume'): Promise<void> {
  return withEngine(command, async ({ client }) => {
    // The change comes first: a pause is urgent, and counting a deep queue takes time.
    const result = await client.queues[action](name);
    answer(command, result, () => [
      `Queue "${name}" ${result.changed ? 'is now' : 'was already'} ${result.paused ? 'paused' : 'active'}.`,
    ]);
    const queue = (await client.queues.list()).find((queue) => queue.name === name);
    const steps = queue
      ? queue.available + queue.running + queue.scheduled + queue.pending + queue.paused
      : 0;
    if (steps === 0 && (result.paused || !queue))
      note(`warning: Queue "${name}" has no work. Check its spelling.`);
  });
}
