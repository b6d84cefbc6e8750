import type { ClientBase } from 'pg';
import { ConfigurationError, TransactionError } from '../../values/errors.js';

// pg's native client has no socket, on which to send statements together or by which to drop a silent connection.

/** For a connection of the app's. */
export function refuseNativeClient(client: ClientBase): void {
  if (!('native' in client)) return;
  throw new TransactionError(
    'This connection uses pg-native, which Cyclone does not support, and which TypeORM picks by itself when it is ' +
      "installed. Uninstall pg-native, or give the DataSource `driver: { ...pg }`, with `import pg from 'pg'`.",
  );
}

/** For the engine's own connections. */
export function refuseForcedNative(): void {
  if (!process.env['NODE_PG_FORCE_NATIVE']) return;
  throw new ConfigurationError(
    'NODE_PG_FORCE_NATIVE makes pg use pg-native, which Cyclone does not support. Unset the variable.',
  );
}
