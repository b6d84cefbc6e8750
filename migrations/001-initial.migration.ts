import type { MigrationInterface } from 'typeorm';
import { GUARD_FUNCTIONS, GUARDS } from './001-guards.sql.js';
import { INDEX_VIEWS } from './001-index-views.sql.js';
import { SCHEDULES } from './001-schedules.sql.js';
import { TABLES } from './001-tables.sql.js';
import { VIEWS } from './001-views.sql.js';
import { recordMigration, type CycloneMigration, type StatementRunner } from './migration.js';

const SCHEMA = GUARD_FUNCTIONS + TABLES + SCHEDULES + INDEX_VIEWS + VIEWS + GUARDS;

/** Creates Cyclone's tables and public views. */
export class CycloneInitial1798848000000 implements CycloneMigration, MigrationInterface {
  readonly name = 'CycloneInitial1798848000000';
  readonly version = 1;
  readonly needsDrain = false;

  async up(runner: StatementRunner): Promise<void> {
    await runner.query(SCHEMA + recordMigration(this));
  }

  async down(runner: StatementRunner): Promise<void> {
    const created = [...SCHEMA.matchAll(/^CREATE (TABLE|VIEW|SEQUENCE|FUNCTION) (\w+)/gm)];
    for (const [, type, name] of created.reverse()) await runner.query(`DROP ${type} ${name}`);
  }
}
