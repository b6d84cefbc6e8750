import { resolve } from 'node:path';
import type { PoolConfig } from 'pg';
import { EMBEDDED, type EmbeddedDatabase } from '../../lib/store/connection/embedded-database.js';
import { toMilliseconds, type Duration } from '../../lib/values/duration.js';
import { InvalidArgumentError } from '../../lib/values/errors.js';
import { Connection } from './connection.js';
import { Server } from './server.js';

export interface EmbeddedOptions {
  /** The first contents of a new database, from `dump()`. It starts several times faster than an empty one. */
  dump?: Blob;
  /** How long the app's own query waits behind an idle transaction before it is refused. Default `'5s'`. */
  deadlockTimeout?: Duration;
}

export interface Embedded extends EmbeddedDatabase {
  /** A copy of all committed data, for the `dump` option. */
  dump(): Promise<Blob>;
}

/**
 * A PostgreSQL inside this process, for development and tests. It needs the package `@electric-sql/pglite`.
 *
 * With a directory, commits survive a restart or a kill of the process, though not a power cut, and one
 * process at a time can open it. Without one, the data lasts as long as the returned value.
 *
 * It runs one transaction at a time, so inside a transaction, pass it on as `tx`.
 *
 * @example
 * const database = embedded('.cyclone');
 *
 * @Module({ imports: [TypeOrmModule.forRoot(database.typeOrmOptions()), CycloneModule.forRoot({ database })] })
 * export class AppModule {}
 */
export function embedded(dir?: string, options: EmbeddedOptions = {}): Embedded {
  if (dir !== undefined && (typeof dir !== 'string' || dir === '')) {
    throw new InvalidArgumentError(
      "embedded() takes a directory's path, or nothing for a database in memory.",
    );
  }
  const server = new Server({
    directory: dir && resolve(dir),
    dump: options.dump,
    deadlockTimeout: toMilliseconds(options.deadlockTimeout ?? '5s', 'deadlockTimeout'),
  });
  const stream = (): Connection => new Connection(server);
  const poolConfig: PoolConfig = {
    host: 'embedded',
    user: 'postgres',
    database: 'postgres',
    ssl: false,
    stream,
  };
  const database: Embedded = {
    [EMBEDDED]: true,
    poolConfig,
    retain: () => server.retain(),
    typeOrmOptions: () => ({ type: 'postgres', extra: { ...poolConfig } }),
    dump: () => server.dump(),
  };
  Object.assign(stream, { [EMBEDDED]: database });
  return database;
}
