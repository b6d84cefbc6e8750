import pg from 'pg';
import { quoteIdentifier } from '../sql.js';
import { BACKEND_PID, CONNECT_TIMEOUT, hangUp, isDirect } from './connections.js';
import { runStatement } from './session.js';

const PING_INTERVAL = 5000;
const RETRY_DELAY = 1000;

export interface ListenerOptions {
  readonly config: pg.ClientConfig;
  readonly channel: string;
  /** Whether a silent connection means a dead one; the embedded database may just be busy. */
  readonly pings: boolean;
  /** Whether the user vouches that LISTEN works on this connection, even if it is a pooler's. */
  readonly vouched: boolean;
  onMessage(payload: string): void;
  /** Called at each connection, since messages may have been missed before it. */
  onListening(): void;
  /** Called once, as the listener gives up for good. */
  onPooler(): void;
}

/** Keeps one LISTEN connection, and replaces it when it breaks or goes silent. Polling covers the gaps. */
export class Listener {
  listening = false;
  #client?: pg.Client;
  #timer?: NodeJS.Timeout;
  #closed = false;

  constructor(private readonly options: ListenerOptions) {
    void this.#connect();
  }

  close(): void {
    this.#closed = true;
    this.#drop(this.#client);
  }

  async #connect(): Promise<void> {
    const { config, channel, pings } = this.options;
    let client: pg.Client;
    try {
      client = new pg.Client({ ...config, query_timeout: pings ? CONNECT_TIMEOUT : undefined });
    } catch {
      // The driver parses the URL here, and reads the certificates that it names.
      return this.#drop(undefined);
    }
    this.#client = client;
    client.on('error', () => this.#drop(client));
    client.on('notification', (message) => {
      if (message.channel === channel) this.options.onMessage(message.payload ?? '');
    });
    try {
      await client.connect();
      // In transaction mode, LISTEN would stay behind on a backend that the pooler lends to others.
      if (!this.options.vouched && (await isPooled(client))) {
        this.close();
        return this.options.onPooler();
      }
      await client.query(`LISTEN ${quoteIdentifier(channel)}`);
    } catch {
      return this.#drop(client);
    }
    if (this.#client !== client) return;
    this.listening = true;
    this.options.onListening();
    if (pings)
      this.#timer = setInterval(() => void client.query('').catch(() => this.#drop(client)), PING_INTERVAL);
  }

  #drop(client: pg.Client | undefined): void {
    if (client !== this.#client) return;
    clearTimeout(this.#timer);
    this.listening = false;
    this.#client = undefined;
    hangUp(client);
    if (!this.#closed) this.#timer = setTimeout(() => void this.#connect(), RETRY_DELAY);
  }
}

async function isPooled(client: pg.Client): Promise<boolean> {
  const [backend] = await runStatement<{ pid: number }>(client, BACKEND_PID, { schema: '', prepare: false });
  return !isDirect(client, backend!.pid);
}
