import type { ModulesContainer } from '@nestjs/core';
import pg, { type PoolConfig } from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import type { EngineOptions } from '../../lib/options.js';
import { connectionOf } from '../../lib/runtime/settings.js';
import { connectionConfig } from '../../lib/store/connection/connections.js';
import { embeddedBehind, isEmbedded } from '../../lib/store/connection/embedded-database.js';
import type { Bounds } from '../../lib/store/connection/step-transaction.js';
import { findAppDataSource } from './app-data-source.js';
import { HeldConnection } from './held-connection.js';
import { Permits } from './permits.js';
import type { PostgresOptions, ResolvedDatabase } from './resolve-database.js';
import { runInTransaction } from './run-in-transaction.js';

const DEFAULT_POOL_SIZE = 10;

interface Source {
  readonly dataSource: DataSource;
  readonly permits: Permits;
}

/** Opens the transactions of transactional steps. Until the first, it loads nothing and connects to nothing. */
export class StepTransactions {
  private source: Promise<Source> | undefined;
  private own: DataSource | undefined;
  /** Connections with a transaction open for a step that is about to start. */
  private readonly passedOn: HeldConnection[] = [];

  constructor(
    private readonly resolved: ResolvedDatabase,
    private readonly modules: ModulesContainer,
  ) {}

  readonly transact = async <T>(
    work: (manager: EntityManager) => Promise<T>,
    bounds?: Bounds,
  ): Promise<T> => {
    const { dataSource, permits } = await (this.source ??= this.open().catch((error: unknown) => {
      this.source = undefined;
      throw error;
    }));
    return permits.use(async () => {
      const connection = (bounds && this.passedOn.pop()) ?? (await HeldConnection.take(dataSource));
      const result = await runInTransaction(connection, work, bounds);
      if (connection.opened) this.passOn(connection);
      return result;
    });
  };

  async close(): Promise<void> {
    await this.source?.catch(() => undefined);
    await this.closeOwn();
  }

  /** The step that it was meant for starts before the event loop turns, or not at all. */
  private passOn(connection: HeldConnection): void {
    if (this.passedOn.push(connection) > 1) return;
    setImmediate(() => this.passedOn.splice(0).forEach((unused) => void unused.release()));
  }

  private async open(): Promise<Source> {
    const dataSource = await this.chooseDataSource();
    // One connection stays free, or handlers that also query outside their transaction would all wait for each other.
    const spare = isEmbedded(this.resolved.database) ? 1 : poolSizeOf(dataSource) - 1;
    return { dataSource, permits: new Permits(Math.max(1, spare)) };
  }

  /** The app's DataSource knows its entities, but serves only if the step's completion can be written through it. */
  private async chooseDataSource(): Promise<DataSource> {
    const { database, dataSource: given } = this.resolved;
    if (given) return given.isInitialized ? given : (this.own = await given.initialize());

    const app = await findAppDataSource(this.modules);
    const candidate = app?.isInitialized && app.options.type === 'postgres' ? app : undefined;
    if (candidate && embeddedBehind(candidate.options.extra) === database) return candidate;

    const own = (this.own ??= await connect(database));
    if (!candidate || isEmbedded(database) || (await identify(candidate)) !== (await identify(own)))
      return own;
    await this.closeOwn();
    return candidate;
  }

  private async closeOwn(): Promise<void> {
    const own = this.own;
    this.own = undefined;
    if (own?.isInitialized) await own.destroy();
  }
}

async function connect(database: EngineOptions['database']): Promise<DataSource> {
  const typeorm = await import('typeorm');
  return new typeorm.DataSource({
    type: 'postgres',
    // TypeORM prefers the driver's `native` if it has one. That is not enumerable, so a copy has none.
    driver: { ...pg },
    extra: connectionConfig(connectionOf(database), 'cyclone-steps', isEmbedded(database)),
    installExtensions: false,
  }).initialize();
}

async function identify(dataSource: DataSource): Promise<string | undefined> {
  const [row] = await dataSource.query<{ identity: string }[]>(
    `SELECT current_database() || ' ' || extract(epoch FROM pg_postmaster_start_time()) AS identity`,
  );
  return row?.identity;
}

function poolSizeOf(dataSource: DataSource): number {
  const { extra, poolSize } = dataSource.options as PostgresOptions;
  return Number((extra as PoolConfig | undefined)?.max ?? poolSize) || DEFAULT_POOL_SIZE;
}
