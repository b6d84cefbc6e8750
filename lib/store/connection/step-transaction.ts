import type { ClientBase } from 'pg';
import { COMMIT, raw, sql, type Sql } from '../sql.js';
import type { Backend } from './abandoned-backends.js';
import { AppConnection, type Host } from './app-connection.js';
import { unreachable } from './failures.js';
import { FIXED_PLANS, setAll } from './planner.js';
import { lastOf, type Session } from './session.js';

export const BEGIN = 'START TRANSACTION ISOLATION LEVEL READ COMMITTED';

/** With the engine's planner settings, any of its statements can be prepared. */
const TAKE_OVER = setAll('LOCAL', FIXED_PLANS);

/** The engine's part in the transaction of a step. */
export interface Bounds {
  /** Opens the transaction, unless it is given one that the last commit opened. */
  begin(client: ClientBase, opened?: StepTransaction): Promise<void>;
  /** With `mayChain`, it may open the next step's transaction in the same round trip, and then gives it. */
  commit(client: ClientBase, mayChain: boolean): Promise<StepTransaction | undefined>;
}

type Owner = Host & { readonly tag: string };

interface Opened extends Backend {
  readonly readOnly: boolean;
}

/** An open transaction on the app's connection, named as this process's so that the sweep can end it. */
export class StepTransaction implements Session {
  /** Set by a commit that opened it. */
  next?: StepTransaction;

  private constructor(
    private readonly connection: AppConnection,
    private readonly host: Owner,
    readonly backend: Backend,
  ) {}

  /** Refuses a connection that a failover has left on a read-only server. */
  static async open(client: ClientBase, host: Owner): Promise<StepTransaction> {
    const connection = new AppConnection(client, host);
    const [opened] = lastOf<Opened>(await connection.run(opening(host), true));
    if (opened!.readOnly) throw unreachable(new Error('the server is read-only'));
    connection.noteBackend(opened!.pid);
    return new StepTransaction(connection, host, opened!);
  }

  /** The handler must have made its last query. */
  async query<Row>(statement: Sql): Promise<Row[]> {
    return lastOf(await this.connection.run([TAKE_OVER, statement], true));
  }

  /** Commits, unless `last` fails. A pooler could not share out its backend if the next transaction were opened. */
  async commit<Row>(chain: boolean, last?: Sql): Promise<Row[]> {
    const { connection, host } = this;
    const chains = chain && connection.isDirect;
    const results = await connection.run(
      [...(last ? [TAKE_OVER, last] : []), COMMIT, ...(chains ? opening(host) : [])],
      true,
    );
    const [opened] = chains ? lastOf<Opened>(results) : [];
    if (opened && !opened.readOnly) this.next = new StepTransaction(connection, host, opened);
    return last ? (results[1] as Row[]) : [];
  }
}

function opening({ tag }: Owner): Sql[] {
  return [
    raw(BEGIN),
    sql`SELECT set_config('application_name', ${tag}, true), pg_backend_pid() AS pid,
      extract(epoch FROM now())::text AS "transactionStart", current_setting('transaction_read_only') = 'on' AS "readOnly"`,
  ];
}
