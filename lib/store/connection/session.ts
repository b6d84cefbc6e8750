import type { ClientBase, CustomTypesConfig, QueryConfig } from 'pg';
import { toAddress } from '../addresses.js';
import { render, type Sql } from '../sql.js';
import { nameOf } from './prepared-statements.js';

/** Somewhere to run a statement: a pool, one of its transactions, or a user's transaction. */
export interface Session {
  /** For a user's transaction, the same object whenever it is given. */
  readonly owner?: object;
  /** For a user's transaction: prepares statements, so each must have a plan that no table size can spoil. */
  readonly preparing?: Session;
  query<Row = never>(statement: Sql): Promise<Row[]>;
}

const asText = (text: string): string => text;
const PARSERS: Record<number, (text: string) => unknown> = {
  16: (text) => text === 't',
  20: Number,
  21: Number,
  23: Number,
  27: toAddress,
  114: JSON.parse,
  700: Number,
  701: Number,
  1700: Number,
  3802: JSON.parse,
};

/** Every statement carries its own parsers, since the host may have changed the driver's global ones. */
const TYPES = { getTypeParser: (oid: number) => PARSERS[oid] ?? asText } as CustomTypesConfig;

export interface StatementOptions {
  readonly schema: string;
  readonly prepare: boolean;
  /** Milliseconds to wait for the reply. The statement may still commit, so the connection is then unusable. */
  readonly timeout?: number;
}

export async function runStatement<Row>(
  client: ClientBase,
  statement: Sql,
  { schema, prepare, timeout }: StatementOptions,
): Promise<Row[]> {
  const { text, values } = render(statement, schema);
  const name = prepare && values.length > 0 ? nameOf(client, text) : undefined;
  const config = { text, values, name, types: TYPES, query_timeout: timeout };
  const result = await client.query(config as QueryConfig);
  return (Array.isArray(result) ? (result.at(-1) as typeof result) : result).rows as Row[];
}
