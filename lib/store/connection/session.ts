import pg, { type ClientBase } from 'pg';
import { render } from '../render.js';
import type { Sql } from '../sql.js';
import { Exchange, type Request } from './exchange.js';
import { preparedOn } from './prepared-statements.js';

/** Somewhere to run a statement: a pool, one of its transactions, or a user's transaction. */
export interface Session {
  /** For a user's transaction, the same object whenever it is given. */
  readonly owner?: object;
  /** For a user's transaction: prepares statements, so each must have a plan that no table size can spoil. */
  readonly preparing?: Session;
  query<Row = never>(statement: Sql): Promise<Row[]>;
}

export interface StatementOptions {
  readonly schema: string;
  readonly prepare: boolean;
  /** Milliseconds to wait for the reply. The statement may still commit, so the connection is then unusable. */
  readonly timeout?: number;
}

const { prepareValue } = (
  pg as unknown as { utils: { prepareValue: (value: unknown) => string | Buffer | null } }
).utils;

/** Runs statements in one round trip, and gives the rows of each. Only one that has a parameter is prepared. */
export function runStatements(
  client: ClientBase,
  statements: readonly Sql[],
  { schema, prepare, timeout }: StatementOptions,
): Promise<unknown[][]> {
  const requests = statements.map((statement): Request => {
    const { text, values } = render(statement, schema);
    const prepared = prepare && values.length > 0 ? preparedOn(client, text) : undefined;
    return { text, values: values.map((value) => prepareValue(value)), prepared };
  });
  return new Promise((resolve, reject) =>
    client.query(
      new Exchange(requests, timeout, (error, results) => (error ? reject(error) : resolve(results!))),
    ),
  );
}

export async function runStatement<Row>(
  client: ClientBase,
  statement: Sql,
  options: StatementOptions,
): Promise<Row[]> {
  return lastOf<Row>(await runStatements(client, [statement], options));
}

export function lastOf<Row>(results: readonly unknown[][]): Row[] {
  return (results.at(-1) ?? []) as Row[];
}
