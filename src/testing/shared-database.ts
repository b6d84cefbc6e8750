import { embedded, type Embedded } from '../embedded/embedded.js';

let shared: Embedded | undefined;

/**
 * The in-memory database that the test kit uses, started once and shared by every test in the
 * process. Give it to the app's TypeORM too.
 *
 * @example
 * TypeOrmModule.forRoot({ ...sharedDatabase().typeOrmOptions(), entities, synchronize: true, dropSchema: true });
 */
export function sharedDatabase(): Embedded {
  return (shared ??= embedded());
}
