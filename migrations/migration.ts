/** The part of TypeORM's QueryRunner that a migration uses, so that migrating does not have to load TypeORM. */
export interface StatementRunner {
  query(text: string): Promise<unknown>;
}

/** A TypeORM migration that records itself in `cyclone_schema_version`. */
export interface CycloneMigration {
  readonly name: string;
  readonly version: number;
  /** Whether workers of older builds must have stopped before it is applied. */
  readonly needsDrain: boolean;
  up(runner: StatementRunner): Promise<void>;
  down(runner: StatementRunner): Promise<void>;
}

/**
 * Records a migration. Every one after the first opens with this, in one script with its changes. One that needs
 * a drain bars all earlier builds, and the database refuses it while a worker of one is alive.
 */
export function recordMigration({
  version,
  name,
  needsDrain,
}: Omit<CycloneMigration, 'up' | 'down'>): string {
  const compatibleFrom = needsDrain
    ? version
    : '(SELECT coalesce(max(compatible_from), 1) FROM cyclone_schema_version)';
  return `INSERT INTO cyclone_schema_version (version, name, compatible_from)
VALUES (${version}, '${name}', ${compatibleFrom});`;
}
