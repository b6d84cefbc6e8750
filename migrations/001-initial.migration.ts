import type { MigrationInterface } from 'typeorm';
import { SCHEDULES } from './001-schedules.sql.js';
import { TABLES } from './001-tables.sql.js';
import { VIEWS } from './001-views.sql.js';
import type { CycloneMigration, StatementRunner } from './migration.js';

const SCHEMA = TABLES + SCHEDULES + VIEWS;

/** Creates Cyclone's tables and public views. */
export class CycloneInitial1798848000000 implements CycloneMigration, MigrationInterface {
  readonly name = 'CycloneInitial1798848000000';
  readonly version = 1;
  readonly needsDrain = false;

  async up(runner: StatementRunner): Promise<void> {
    await runner.query(SCHEMA);
    await runner.query(
      `INSERT INTO cyclone_schema_version (version, name, compatible_from) VALUES (1, '${this.name}', 1)`,
    );
  }

  async down(runner: StatementRunner): Promise<void> {
    const created = [...SCHEMA.matchAll(/^CREATE (TABLE|VIEW|SEQUENCE|FUNCTION) (\w+)/gm)];
    for (const [, type, name] of created.reverse()) await runner.query(`DROP ${type} ${name}`);
  }
}
