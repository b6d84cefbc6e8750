import pg from 'pg';
import { ClientClosedError } from '../../values/errors.js';
import { raw } from '../sql.js';
import { unreachable } from './failures.js';
import { refuseForcedNative } from './native-driver.js';

export const BACKEND_PID = raw('SELECT pg_backend_pid() AS pid');

export const CONNECT_TIMEOUT = 5000;
const GOODBYE_TIMEOUT = 500;

/** What every connection of the engine has, whatever the user's configuration says. */
export function connectionConfig(config: pg.PoolConfig, tag: string, embedded: boolean): pg.PoolConfig {
  return {
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    // The embedded database answers only when its one backend is free.
    connectionTimeoutMillis: embedded ? 0 : CONNECT_TIMEOUT,
    ...config,
    password: config.password,
    application_name: tag,
  };
}

/** A pooler makes up the process id that it gives its client, so a match means that the backend is ours alone. */
export function isDirect(client: pg.ClientBase, backendPid: number): boolean {
  return backendPid === (client as { processID?: number }).processID;
}

/** Closes a connection without the goodbye, which would wait for ever on a silent socket. */
export function hangUp(client: pg.ClientBase | undefined): void {
  // The native client has no socket to reach.
  (client as Partial<pg.Client> | undefined)?.connection?.stream.destroy();
}

interface Waiter {
  resolve(): void;
  reject(error: unknown): void;
}

/**
 * A pool whose callers wait as long as the server is answering, however many they are, and all fail
 * at once when a connection cannot be made.
 */
export class Connections {
  readonly #pool: pg.Pool;
  readonly #waiters = new Set<Waiter>();
  readonly #inUse = new Set<pg.PoolClient>();
  /** Connections made since the last sign of trouble with the server or the way to it. */
  #trusted = new WeakSet<pg.PoolClient>();
  #free: number;
  #closed = false;

  constructor(config: pg.PoolConfig, size: number) {
    refuseForcedNative();
    this.#free = size;
    this.#pool = new pg.Pool({ ...config, max: size, min: 0, idleTimeoutMillis: 60_000 });
    // A broken connection fails its statement or leaves the pool; without listeners it would end the process.
    this.#pool.on('error', () => {});
    this.#pool.on('connect', (client) => {
      client.on('error', () => {});
      this.#trusted.add(client);
      // Once the goodbye is sent, the process need not stay for the server's answer.
      client.connection.stream.once('finish', () => {
        (client as unknown as { unref(): void }).unref();
        setTimeout(hangUp, GOODBYE_TIMEOUT, client).unref();
      });
    });
  }

  async acquire(): Promise<pg.PoolClient> {
    if (this.#closed) throw new ClientClosedError();
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve, reject) => this.#waiters.add({ resolve, reject }));
    try {
      let client = await this.#pool.connect();
      for (; !this.#trusted.has(client); client = await this.#pool.connect()) client.release(true);
      this.#inUse.add(client);
      return client;
    } catch (cause) {
      const error = this.#closed ? new ClientClosedError() : unreachable(cause);
      this.#rejectWaiters(error);
      this.#free++;
      throw error;
    }
  }

  release(client: pg.PoolClient, destroy: boolean): void {
    if (!this.#inUse.delete(client)) return;
    client.release(destroy);
    const [next] = this.#waiters;
    if (next) {
      this.#waiters.delete(next);
      next.resolve();
    } else {
      this.#free++;
    }
  }

  /** Replaces every connection before its next use, since each would take as long again to prove itself broken. */
  distrustAll(): void {
    this.#trusted = new WeakSet();
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#rejectWaiters(new ClientClosedError());
    for (const client of this.#inUse) this.release(client, true);
    await this.#pool.end();
  }

  #rejectWaiters(error: unknown): void {
    for (const waiter of this.#waiters) waiter.reject(error);
    this.#waiters.clear();
  }
}
