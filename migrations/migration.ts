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
