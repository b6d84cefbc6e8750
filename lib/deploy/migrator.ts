import { cycloneMigrations } from '../../migrations/index.js';
import type { CycloneMigration } from '../../migrations/migration.js';
import { retryDelay, sleep } from '../runtime/loop.js';
import type { Database } from '../store/database.js';
import { isLockTimeout } from '../store/failures.js';
import { appliedMigrations, enterSchemaForMigration } from '../store/schema.js';
import { raw } from '../store/sql.js';
import { SchemaVersionError } from '../values/errors.js';

/** A migration that waits for a table makes every statement queue behind it, so it gives up quickly and tries again. */
const LOCK_TIMEOUT = 1000;
const PATIENCE = 120_000;

/** Brings a schema up to this build's version, forward only. */
export class Migrator {
  constructor(
    private readonly db: Database,
    readonly migrations: readonly CycloneMigration[] = cycloneMigrations.map((Migration) => new Migration()),
  ) {}

  get version(): number {
    return this.migrations.at(-1)!.version;
  }

  async migrate(): Promise<void> {
    const until = performance.now() + PATIENCE;
    for (let tries = 1; (await appliedMigrations(this.db, this.db.schema)).length < this.version; tries++) {
      try {
        await this.#applyNext();
      } catch (error) {
        if (!isLockTimeout(error) || performance.now() > until) throw error;
        await sleep(retryDelay(tries));
      }
    }
  }

  async verify(): Promise<void> {
    const applied = await appliedMigrations(this.db, this.db.schema);
    if (applied.length < this.version) {
      throw new SchemaVersionError(
        `Schema "${this.db.schema}" is at version ${applied.length}, and this build needs ${this.version}. ` +
          'Run `cyclone migrate`, or boot with migrate: true.',
      );
    }
    const needed = Math.max(...applied.map(({ compatibleFrom }) => compatibleFrom));
    if (needed > this.version) {
      throw new SchemaVersionError(
        `Schema "${this.db.schema}" is at version ${applied.length}, which builds before version ${needed} cannot use; ` +
          `this one has ${this.version}. Upgrade nestjs-cyclone.`,
      );
    }
  }

  #applyNext(): Promise<void> {
    return this.db.transaction(
      async (session) => {
        await enterSchemaForMigration(session, this.db.schema);
        const next = this.migrations[(await appliedMigrations(session, this.db.schema)).length];
        await next?.up({ query: (text) => session.query(raw(text)) });
      },
      { lockTimeout: LOCK_TIMEOUT, timeout: 0, freePlans: true },
    );
  }
}
