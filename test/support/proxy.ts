import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** Matches the request that commits a transaction. */
export const COMMIT = /COMMIT\0/;
/** The message with which the server ends each reply. */
const READY = Buffer.from('Z\0\0\0\x05');

/** A RegExp is one. */
interface Matcher {
  test(request: string, connection: object): boolean;
}

interface Link {
  client: Socket;
  server: Socket;
  /** What a silent link has yet to deliver. */
  held?: (() => void)[];
  /** Set once the reply to the current request is to be lost. */
  onReply?: () => void;
}

interface Trap {
  request: Matcher;
  spring(link: Link): void;
}

export interface DropOptions {
  /** Leaves the connection silent, where it would be reset. */
  silently?: boolean;
  /** Gives up on a request that has not come. */
  signal?: AbortSignal;
}

/** A loopback way to a PostgreSQL server, on which the network can be slow or fail. */
export class DatabaseProxy {
  url = '';
  private readonly links = new Set<Link>();
  private readonly traps = new Set<Trap>();
  private readonly listener = createServer({ noDelay: true }, (client) => this.accept(client));
  private isBlackHole = false;

  private constructor(
    /** Where new connections go. */
    public target: string,
    private readonly delayMs: number,
  ) {}

  /** Each round trip takes at least `delayMs` longer. */
  static async start(target: string, delayMs = 0): Promise<DatabaseProxy> {
    const proxy = new DatabaseProxy(target, delayMs);
    await once(proxy.listener.listen(0, '127.0.0.1'), 'listening');
    const url = new URL(target);
    url.host = `127.0.0.1:${(proxy.listener.address() as AddressInfo).port}`;
    proxy.url = url.href;
    return proxy;
  }

  /** The open connections pass nothing more, not even their end. New ones work. */
  silence(): void {
    for (const link of this.links) link.held ??= [];
  }

  /** Silences new connections too. */
  blackHole(): void {
    this.isBlackHole = true;
    this.silence();
  }

  /** Ends a silence, and delivers late all that was sent during it. */
  heal(): void {
    this.isBlackHole = false;
    for (const link of this.links) {
      const { held = [] } = link;
      link.held = undefined;
      for (const deliver of held) deliver();
    }
  }

  /** Ends a silence by closing every connection. What was sent during it is lost. */
  reset(): void {
    this.isBlackHole = false;
    for (const link of this.links) this.close(link);
  }

  /** Lets the server carry out the next matching request, and loses its reply. Resolves to whether one came. */
  dropReply(request: Matcher, { silently, signal }: DropOptions = {}): Promise<boolean> {
    return new Promise((resolve) => {
      const trap: Trap = {
        request,
        spring: (link) => {
          link.onReply = () => {
            if (silently) link.held = [];
            else this.close(link);
            resolve(true);
          };
        },
      };
      this.traps.add(trap);
      signal?.addEventListener('abort', () => {
        this.traps.delete(trap);
        resolve(false);
      });
    });
  }

  async dispose(): Promise<void> {
    this.reset();
    await once(this.listener.close(), 'close');
  }

  private accept(client: Socket): void {
    const { hostname, port } = new URL(this.target);
    const server = connect({ host: hostname, port: Number(port || 5432), noDelay: true });
    const link: Link = { client, server, held: this.isBlackHole ? [] : undefined };
    this.links.add(link);
    client.on('data', (bytes: Buffer) => {
      if (!link.held) this.inspect(link, bytes);
      this.pass(link, () => server.write(bytes));
    });
    server.on('data', (bytes: Buffer) => {
      if (!link.onReply) this.pass(link, () => client.write(bytes));
      else if (bytes.subarray(-READY.length - 1, -1).equals(READY)) link.onReply();
    });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      // A silent link must not answer a goodbye by itself.
      from.allowHalfOpen = true;
      from.on('error', () => {});
      from.on('end', () => this.pass(link, () => to.end()));
      from.on('close', () => this.pass(link, () => to.end(() => this.close(link))));
    }
  }

  private inspect(link: Link, bytes: Buffer): void {
    for (const trap of this.traps) {
      if (!trap.request.test(bytes.toString('latin1'), link)) continue;
      this.traps.delete(trap);
      return trap.spring(link);
    }
  }

  private pass(link: Link, deliver: () => void): void {
    if (link.held) link.held.push(deliver);
    // Timers of one duration fire in the order in which they were set.
    else if (this.delayMs > 0) setTimeout(deliver, this.delayMs / 2);
    else deliver();
  }

  private close(link: Link): void {
    this.links.delete(link);
    link.client.destroy();
    link.server.destroy();
  }
}
