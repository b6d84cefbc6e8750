import type { ClientBase } from 'pg';
import { TransactionError } from '../../values/errors.js';
import type { Sql } from '../sql.js';
import { isDirect } from './connections.js';
import { sqlState } from './failures.js';
import { refuseNativeClient } from './native-driver.js';
import { runStatements } from './session.js';

export interface Host {
  readonly schema: string;
  readonly settings: { readonly embedded?: object };
}

const direct = new WeakMap<ClientBase, boolean>();
/** Apps that reset their connections. The driver never learns that its prepared statements are gone. */
const resetting = new WeakSet<Host>();

/** A connection from the app's pool, on which the engine runs statements of its own. */
export class AppConnection {
  constructor(
    readonly client: ClientBase,
    private readonly host: Host,
  ) {
    refuseNativeClient(client);
  }

  /** Whether it reaches a backend of its own, where a prepared statement stays. Undefined until that is known. */
  get isDirect(): boolean | undefined {
    return direct.get(this.client);
  }

  noteBackend(pid: number): void {
    direct.set(this.client, !this.host.settings.embedded && isDirect(this.client, pid));
  }

  async run(statements: readonly Sql[], prepares: boolean): Promise<unknown[][]> {
    const prepare = prepares && this.isDirect === true && !resetting.has(this.host);
    try {
      return await runStatements(this.client, statements, { schema: this.host.schema, prepare });
    } catch (error) {
      if (!prepare || sqlState(error) !== '26000') throw error;
      resetting.add(this.host);
      throw new TransactionError(
        "DISCARD ALL or DEALLOCATE has dropped Cyclone's prepared statements from this connection. " +
          'Run the transaction again: Cyclone prepares no more on the connections of this app.',
      );
    }
  }
}
