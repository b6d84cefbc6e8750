import { FEATURES } from '../../../lib/runtime/catalog.js';
import { recordMigration, type StatementRunner } from '../../../migrations/migration.js';
import { bootApp, type AppOptions, type TestApp } from '../../support/app.js';

/** A migration of some later release. */
export function fixtureMigration(version: number, needsDrain: boolean) {
  return class {
    readonly name = `Fixture${1800000000000 + version}`;
    readonly version = version;
    readonly needsDrain = needsDrain;

    async up(runner: StatementRunner) {
      await runner.query(`${recordMigration(this)} CREATE TABLE fixture_${version} ()`);
    }

    async down(runner: StatementRunner) {
      await runner.query(`DROP TABLE fixture_${version}`);
    }
  };
}

/** Boots a build whose worker has not started, as one is before its deploy. */
export function bootIdle(options: AppOptions): Promise<TestApp> {
  return bootApp({ ...options, worker: { ...options.worker, autoStart: false } });
}

/** The same, on an engine from before a feature existed. */
export async function bootWithout(feature: string, options: AppOptions): Promise<TestApp> {
  const booted = await bootIdle(options);
  booted.engine.runtime.features = FEATURES.filter((known) => known !== feature);
  return booted;
}
