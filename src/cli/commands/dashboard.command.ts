import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { Command } from 'commander';
import { ConfigurationError } from '../../../lib/values/errors.js';
import { messageOf } from '../../../lib/values/text.js';
import { withEngine } from '../connect.js';
import { answer, note } from '../output.js';
import { integer } from '../parsers.js';

const LOOPBACK = '127.0.0.1';

interface DashboardOptions {
  readonly port: number;
  readonly readOnly?: boolean;
}

export function addDashboard(program: Command): void {
  program
    .command('dashboard')
    .description('serve the dashboard to this machine only')
    .option('--port <number>', 'port on 127.0.0.1; 0 takes a free one', integer(0, 65_535), 4700)
    .option('--read-only', 'refuse every change')
    .action(serve);
}

function serve({ port, readOnly }: DashboardOptions, command: Command): Promise<void> {
  return withEngine(command, async (engine) => {
    const [{ createServer }, { createDashboardHandler }, { localOnly }] = await Promise.all([
      import('node:http'),
      import('../../dashboard/handler.js'),
      import('../../dashboard/local-only.js'),
      engine.open(),
    ]);
    const onError = (error: unknown): void => note(`error: ${messageOf(error)}`);
    const handle = createDashboardHandler(engine.client, { authorize: localOnly, readOnly, onError });
    const server = createServer((request, response) => void handle(request, response));
    await once(server.listen(port, LOOPBACK), 'listening').catch((error: unknown) => {
      throw new ConfigurationError(
        `The dashboard cannot listen (${messageOf(error)}). Choose another --port.`,
      );
    });

    const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
    const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`;
    answer(command, { url }, () => [`The dashboard is at ${url} until you press Ctrl-C.`]);
    await stopped;
    server.close().closeAllConnections();
  });
}
