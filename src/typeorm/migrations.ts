import type { MigrationInterface, QueryRunner } from 'typeorm';
import { cycloneMigrations as migrations } from '../../migrations/index.js';

export type MigrationClass = new () => MigrationInterface;

/**
 * Cyclone's migrations for a schema other than the DataSource's: the one in the module's `schema` option.
 *
 * @example
 * new DataSource({ type: 'postgres', url, migrations: [...cycloneMigrationsIn('jobs')] });
 */
export function cycloneMigrationsIn(schema: string | undefined): MigrationClass[] {
  return migrations.map((Migration) => {
    const migration = new Migration();
    return class implements MigrationInterface {
      readonly name = migration.name;

      up(runner: QueryRunner): Promise<void> {
        return inSchema(runner, schema, () => migration.up(runner));
      }

      down(runner: QueryRunner): Promise<void> {
        return inSchema(runner, schema, () => migration.down(runner));
      }
    };
  });
}

/**
 * Cyclone's migration classes, for an app that runs them with its own and sets `migrate: false`.
 *
 * @example
 * new DataSource({ type: 'postgres', url, migrations: [...cycloneMigrations, ...ownMigrations] });
 */
export const cycloneMigrations: MigrationClass[] = cycloneMigrationsIn(undefined);

/** TypeORM's `schema` option does not set the search path, and the migrations' names are unqualified. */
async function inSchema(
  runner: QueryRunner,
  given: string | undefined,
  migrate: () => Promise<void>,
): Promise<void> {
  const schema = given ?? (runner.connection.options as { schema?: string }).schema;
  if (schema === undefined) return migrate();
  await runner.manager.transaction(async () => {
    const [{ search_path: appPath }] = (await runner.query('SHOW search_path')) as [{ search_path: string }];
    const [{ quoted, missing }] = (await runner.query(
      'SELECT quote_ident($1) AS quoted, to_regnamespace(quote_ident($1)) IS NULL AS missing',
      [schema],
    )) as [{ quoted: string; missing: boolean }];
    if (missing) await runner.query(`CREATE SCHEMA ${quoted}`);
    await runner.query(`SELECT set_config('search_path', $1, true)`, [quoted]);
    await migrate();
    // The app's own migrations may follow in the same transaction.
    await runner.query(`SELECT set_config('search_path', $1, true)`, [appPath]);
  });
}
