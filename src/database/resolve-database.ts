import type { ModulesContainer } from '@nestjs/core';
import type { PoolConfig } from 'pg';
import type { DataSource, DataSourceOptions } from 'typeorm';
import type { EngineOptions } from '../../lib/options.js';
import { embeddedBehind } from '../../lib/store/connection/embedded-database.js';
import { ConfigurationError } from '../../lib/values/errors.js';
import type { CycloneOptions } from '../module/cyclone-options.js';
import { findAppDataSource, isDataSource } from './app-data-source.js';

export type PostgresOptions = Extract<DataSourceOptions, { type: 'postgres' }>;

export interface ResolvedDatabase {
  readonly database: EngineOptions['database'];
  readonly schema: string | undefined;
  /** The DataSource that `database` was read from, if it was. */
  readonly dataSource?: DataSource;
}

/** The `database` option, else the app's DataSource, else `DATABASE_URL`. */
export async function resolveDatabase(
  options: CycloneOptions,
  modules: ModulesContainer,
): Promise<ResolvedDatabase> {
  const source = options.database ?? (await findAppDataSource(modules)) ?? process.env.DATABASE_URL;
  if (!source) {
    throw new ConfigurationError(
      'Cyclone has no database. Pass `database` to CycloneModule.forRoot (a URL, a pg PoolConfig, a DataSource or embedded()), import TypeOrmModule.forRoot, or set DATABASE_URL.',
    );
  }
  if (!isDataSource(source)) return { database: source, schema: options.schema };

  const settings = source.options;
  if (settings.type !== 'postgres') {
    throw new ConfigurationError(
      `Cyclone needs PostgreSQL, but the TypeORM DataSource is of type "${settings.type}". Pass a PostgreSQL \`database\` to CycloneModule.forRoot.`,
    );
  }
  return {
    database: embeddedBehind(settings.extra) ?? toPoolConfig(settings),
    schema: options.schema ?? settings.schema,
    dataSource: source,
  };
}

/** How TypeORM's driver reaches the primary. The pool's size and name are the app's own. */
function toPoolConfig(settings: PostgresOptions): PoolConfig {
  const primary = settings.replication?.master ?? settings;
  const { max: _max, min: _min, application_name: _name, ...extra } = (settings.extra ?? {}) as PoolConfig;
  const config = {
    connectionString: primary.url,
    host: primary.host,
    port: primary.port,
    user: primary.username,
    password: primary.password,
    database: primary.database,
    ssl: primary.ssl,
    connectionTimeoutMillis: settings.connectTimeoutMS,
    ...extra,
  };
  // An undefined entry would replace one of the engine's defaults.
  return Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined));
}
