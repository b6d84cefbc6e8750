import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** A way to the same database on which each round trip takes at least `delayMs` longer. */
export async function startDelayProxy(target: string, delayMs: number) {
  const url = new URL(target);
  const upstream = { host: url.hostname, port: Number(url.port || 5432), noDelay: true };

  function relay(from: Socket, to: Socket): void {
    // Timers of one duration fire in the order in which they were set.
    from.on('data', (bytes) => setTimeout(() => to.write(bytes), delayMs / 2));
    from.on('close', () => setTimeout(() => to.end(), delayMs / 2));
    from.on('error', () => to.destroy());
  }

  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect(upstream);
    relay(client, server);
    relay(server, client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return { url: url.href, dispose: async () => void proxy.close() };
}
