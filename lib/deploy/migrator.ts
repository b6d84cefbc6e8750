import { cycloneMigrations } from '../../migrations/index.js';
import type { CycloneMigration } from '../../migrations/migration.js';
import type { Database } from '../store/connection/database.js';
import { explainUnsafeUpgrade } from '../store/connection/failures.js';
import { readOlderWorkers } from '../store/fleet/live-workers.js';
import { appliedMigrations, enterSchemaForMigration } from '../store/fleet/schema.js';
import { quoteIdentifier, raw } from '../store/sql.js';
import { SchemaVersionError } from '../values/errors.js';
import { lockPatiently } from './lock-patiently.js';
import { describeWorker } from './workers.js';

const LOCK_TIMEOUT = 1000;
const PATIENCE = 120_000;

interface PendingMigration {
  readonly version: number;
  readonly name: string;
  readonly needsDrain: boolean;
  /** The live workers that must stop first. */
  readonly blockedBy: readonly string[];
}

export interface MigrationStatus {
  readonly schema: string;
  /** The database's version: 0 where Cyclone is not installed. */
  readonly version: number;
  readonly buildVersion: number;
  /** Builds before this version cannot use the schema. */
  readonly compatibleFrom: number;
  readonly applied: readonly { readonly version: number; readonly name: string; readonly appliedAt: Date }[];
  readonly pending: readonly PendingMigration[];
}

/** Brings a schema up to this build's version, forward only. */
export class Migrator {
  constructor(
    private readonly db: Database,
    readonly migrations: readonly CycloneMigration[] = builtInMigrations(),
  ) {}

  get version(): number {
    return this.migrations.at(-1)!.version;
  }

  async migrate(): Promise<void> {
    while ((await appliedMigrations(this.db, this.db.schema)).length < this.version) {
      await lockPatiently(PATIENCE, () => this.#applyNext()).catch(explainUnsafeUpgrade);
    }
  }

  /** Throws SchemaVersionError unless this build can use the schema as it is. */
  async verify(): Promise<void> {
    const status = await this.status();
    const problem = whyTooNew(status);
    if (problem) throw new SchemaVersionError(problem);
    if (status.pending.length === 0) return;
    throw new SchemaVersionError(
      `Schema "${status.schema}" is at version ${status.version}, and this build needs ${this.version}. ` +
        'Run `cyclone migrate`, or boot with migrate: true.',
    );
  }

  async status(): Promise<MigrationStatus> {
    const { db } = this;
    const applied = await appliedMigrations(db, db.schema);
    const pending: PendingMigration[] = [];
    for (const { version, name, needsDrain } of this.migrations.slice(applied.length)) {
      const older = needsDrain && applied.length > 0 ? await readOlderWorkers(db, version) : [];
      pending.push({ version, name, needsDrain, blockedBy: older.map(describeWorker) });
    }
    return {
      schema: db.schema,
      version: applied.length,
      buildVersion: this.version,
      compatibleFrom: Math.max(0, ...applied.map(({ compatibleFrom }) => compatibleFrom)),
      applied: applied.map(({ version, name, appliedAt }) => ({
        version,
        name,
        appliedAt: new Date(appliedAt),
      })),
      pending,
    };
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

export function builtInMigrations(): CycloneMigration[] {
  return cycloneMigrations.map((Migration) => new Migration());
}

export function whyTooNew({
  schema,
  version,
  buildVersion,
  compatibleFrom,
}: MigrationStatus): string | undefined {
  if (compatibleFrom <= buildVersion) return undefined;
  return (
    `Schema "${schema}" is at version ${version}, which builds before version ${compatibleFrom} cannot use; ` +
    `this one has ${buildVersion}. Upgrade nestjs-cyclone.`
  );
}

/** A script for psql, with one transaction a migration. The schema must exist; with none, it is the session's. */
export async function migrationScript(
  migrations: readonly CycloneMigration[],
  schema?: string,
): Promise<string> {
  const lines: string[] = [];
  for (const migration of migrations) {
    const { version, name, needsDrain } = migration;
    lines.push(`-- ${version}: ${name}${needsDrain ? ' (stop all older workers first)' : ''}`, 'BEGIN;');
    if (schema !== undefined) lines.push(`SET LOCAL search_path = ${quoteIdentifier(schema)};`);
    lines.push(`SET LOCAL lock_timeout = ${LOCK_TIMEOUT};`);
    await migration.up({ query: async (text) => lines.push(text.trim().replace(/;?$/, ';')) });
    lines.push('COMMIT;', '');
  }
  return lines.join('\n');
}
