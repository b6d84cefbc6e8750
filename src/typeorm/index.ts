export { cycloneMigrations, cycloneMigrationsIn, type MigrationClass } from './migrations.js';
export { CycloneRun } from './cyclone-run.entity.js';
export { CycloneStep } from './cyclone-step.entity.js';
