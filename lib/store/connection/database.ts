import type * as pg from 'pg';
import { MAX_TIMER } from '../../values/duration.js';
import { DatabaseUnavailableError, TransactionError } from '../../values/errors.js';
import { COMMIT, raw, type Sql } from '../sql.js';
import { endBackends, type Backend } from './abandoned-backends.js';
import { BACKEND_PID, connectionConfig, Connections, isDirect } from './connections.js';
import { classify, embeddedRefusal, isDeadlock, isLockTimeout, isReadOnly, isSilence } from './failures.js';
import { FIXED_PLANS, FREE_PLANS, setAll } from './planner.js';
import { lastOf, runStatements, type Session } from './session.js';

const DEADLOCK_RETRIES = 10;
/** The longest timer. Given none, the driver would use the `query_timeout` of the user's configuration. */
const NO_TIMEOUT = MAX_TIMER;

export interface DatabaseOptions {
  readonly config: pg.PoolConfig;
  readonly embedded: boolean;
  /** The `application_name`, by which the sweep finds the backends of a frozen process. */
  readonly tag: string;
  readonly size: number;
  /** Milliseconds that a statement may take. */
  readonly timeout: number;
}

export interface TransactionOptions {
  /** For reports and scans, which need the planner's judgement. */
  readonly freePlans?: boolean;
  readonly lockTimeout?: number;
  /** Milliseconds that each statement may take; 0 is for ever. */
  readonly timeout?: number;
  /** One snapshot for all statements, and no writes. */
  readonly snapshot?: boolean;
}

/**
 * A pool of the engine's own. A direct connection is configured once and prepares its statements; behind a
 * pooler each statement gets a transaction that carries the settings.
 */
export class Database implements Session {
  /** Set by the engine once it knows; until then statements name no table. */
  schema = '';
  /** When a statement last failed for want of the server, by `performance.now()`. */
  lastOutageAt = -Infinity;
  readonly #connections: Connections;
  /** The backend of each configured connection, or null if it goes through a pooler. */
  readonly #backends = new WeakMap<pg.PoolClient, Backend | null>();
  readonly #abandoned = new Set<Backend>();
  readonly #settings: Record<string, string | number>;

  constructor(private readonly options: DatabaseOptions) {
    const { config, tag, embedded, size, timeout } = options;
    this.#connections = new Connections(connectionConfig(config, tag, embedded), size);
    const limits = { statement_timeout: timeout, idle_in_transaction_session_timeout: 60_000 };
    this.#settings = {
      ...FIXED_PLANS,
      jit: 'off',
      work_mem: '16MB',
      application_name: tag,
      ...(embedded ? {} : limits),
    };
  }

  query<Row = never>(statement: Sql): Promise<Row[]> {
    return this.#withClient(async (client, direct) => {
      if (direct) return lastOf<Row>(await this.#run(client, [statement], true, true));
      const statements = [...this.#opening(direct, {}), statement, COMMIT];
      const results = await this.#rollingBack(client, () => this.#run(client, statements, false, true));
      return results.at(-2) as Row[];
    });
  }

  /** Runs at READ COMMITTED. `work` runs again after a deadlock, so it must have no effect outside the session. */
  transaction<T>(work: (session: Session) => Promise<T>, options: TransactionOptions = {}): Promise<T> {
    return this.#withClient((client, direct) => this.#transact(client, direct, work, options));
  }

  /** A read that the planner plans for itself. */
  report<Row>(statement: Sql): Promise<Row[]> {
    return this.transaction((session) => session.query<Row>(statement), { freePlans: true });
  }

  /** Has the backend ended, if it is still there, before this pool's next statement. */
  abandon(backend: Backend): void {
    if (!this.options.embedded) this.#abandoned.add(backend);
  }

  close(): Promise<void> {
    return this.#connections.close();
  }

  async #withClient<T>(use: (client: pg.PoolClient, direct: boolean) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      let client: pg.PoolClient | undefined;
      let broken = false;
      try {
        client = await this.#connections.acquire();
        if (!this.#backends.has(client)) await this.#configure(client);
        if (this.#abandoned.size > 0) await this.#endAbandoned(client);
        return await use(client, this.#backends.get(client) !== null);
      } catch (error) {
        if (!(error instanceof DatabaseUnavailableError)) throw error;
        if (isDeadlock(error.cause) && tries < DEADLOCK_RETRIES) continue;
        broken = !isLockTimeout(error);
        if (broken) this.#noteOutage(error, client && this.#backends.get(client));
        throw error;
      } finally {
        if (client) this.#connections.release(client, broken);
      }
    }
  }

  #noteOutage(error: DatabaseUnavailableError, backend: Backend | null | undefined): void {
    this.lastOutageAt = performance.now();
    if (isSilence(error) || isReadOnly(error.cause)) this.#connections.distrustAll();
    if (isSilence(error) && backend) this.abandon(backend);
  }

  async #endAbandoned(client: pg.PoolClient): Promise<void> {
    const backends = [...this.#abandoned];
    await this.#run(client, [endBackends(backends, this.options.tag)], false, false).catch(
      (error: unknown) => {
        // Where this role may not end a backend, the server's own timeout has to.
        if (error instanceof DatabaseUnavailableError) throw error;
      },
    );
    for (const backend of backends) this.#abandoned.delete(backend);
  }

  async #configure(client: pg.PoolClient): Promise<void> {
    const [backend] = lastOf<Backend>(await this.#run(client, [BACKEND_PID], false, false));
    const direct = !this.options.embedded && isDirect(client, backend!.pid);
    const settings = { ...this.#settings, default_transaction_isolation: 'read committed' };
    if (direct) await this.#run(client, [setAll('SESSION', settings)], false, false);
    this.#backends.set(client, direct ? backend! : null);
  }

  /** The transaction is opened in the round trip of its first statement. */
  #transact<T>(
    client: pg.PoolClient,
    direct: boolean,
    work: (session: Session) => Promise<T>,
    options: TransactionOptions,
  ): Promise<T> {
    const opening = this.#opening(direct, options);
    const prepare = direct && !options.freePlans;
    const query = async <Row>(statement: Sql): Promise<Row[]> =>
      lastOf(await this.#run(client, [...opening.splice(0), statement], prepare, false, options.timeout));
    return this.#rollingBack(client, async () => {
      const result = await work({ query });
      if (opening.length === 0) await this.#run(client, [COMMIT], false, true);
      return result;
    });
  }

  #opening(direct: boolean, { freePlans, lockTimeout, timeout, snapshot }: TransactionOptions): Sql[] {
    const settings = {
      ...(direct ? {} : this.#settings),
      ...(freePlans ? FREE_PLANS : {}),
      ...(lockTimeout === undefined ? {} : { lock_timeout: lockTimeout }),
      ...(timeout === undefined ? {} : { statement_timeout: timeout }),
    };
    const begin = raw(`BEGIN ISOLATION LEVEL ${snapshot ? 'REPEATABLE READ READ ONLY' : 'READ COMMITTED'}`);
    return Object.keys(settings).length === 0 ? [begin] : [begin, setAll('LOCAL', settings)];
  }

  async #rollingBack<T>(client: pg.PoolClient, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      // A BEGIN that the embedded database turned away opened nothing, and a ROLLBACK would wait as long again.
      const unopened = error instanceof TransactionError && client.getTransactionStatus() === 'I';
      if (!isSilence(error) && !unopened)
        await this.#run(client, [raw('ROLLBACK')], false, false).catch(() => client.end());
      throw error;
    }
  }

  async #run(
    client: pg.PoolClient,
    statements: readonly Sql[],
    prepare: boolean,
    commits: boolean,
    limit = this.options.timeout,
  ): Promise<unknown[][]> {
    // The server's own timeout comes first, and says for certain that nothing was written.
    const patience = limit === 0 ? NO_TIMEOUT : limit + 1000;
    const timeout = this.options.embedded ? undefined : patience;
    try {
      return await runStatements(client, statements, { schema: this.schema, prepare, timeout });
    } catch (error) {
      throw (this.options.embedded && embeddedRefusal(error)) || classify(error, commits);
    }
  }
}
