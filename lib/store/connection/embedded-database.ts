import type { PoolConfig } from 'pg';

/** The mark of an embedded database. It is the same symbol in the ESM and the CommonJS build. */
export const EMBEDDED: unique symbol = Symbol.for('nestjs-cyclone.embedded');

/**
 * A PostgreSQL inside this process, as made by `embedded()`. Its connections take turns on one backend, a
 * transaction at a time, as they would behind a transaction-mode pooler.
 *
 * A connection whose `application_name` starts with `cyclone` waits for its turn however long that takes.
 * Any other is refused when it waits behind a transaction that stays idle, since that is what a deadlock
 * looks like from here.
 */
export interface EmbeddedDatabase {
  readonly [EMBEDDED]: true;
  /** Connects any `pg.Pool` or `pg.Client`. The first connection starts the database. */
  readonly poolConfig: PoolConfig;
  /** Keeps the database open, even with no connection, until the returned function is called. */
  retain(): () => Promise<void>;
  /** Options with which the app's own DataSource shares this database. */
  typeOrmOptions(): { type: 'postgres'; extra: PoolConfig };
}

export function isEmbedded(value: unknown): value is EmbeddedDatabase {
  return typeof value === 'object' && value !== null && EMBEDDED in value;
}

/** The embedded database that a pool configuration, or a copy of it, connects to. Its stream factory says. */
export function embeddedBehind(config: PoolConfig | undefined): EmbeddedDatabase | undefined {
  return (config?.stream as { [EMBEDDED]?: EmbeddedDatabase } | undefined)?.[EMBEDDED];
}
