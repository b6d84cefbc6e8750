import { CycloneInitial1798848000000 } from './001-initial.migration.js';
import type { CycloneMigration } from './migration.js';

/** Every migration class, oldest first. */
export const cycloneMigrations: (new () => CycloneMigration)[] = [CycloneInitial1798848000000];
