import { randomBytes } from 'node:crypto';
import type { Client, ClientBase } from 'pg';
import type { RowShape } from './row-shapes.js';

/** A statement has a shape for each choice of the columns that vary in its batch, and each costs its backend memory. */
export const MAX_PREPARED = 256;
/** The ESM and the CommonJS build may both be loaded, and share the app's connections. */
const PREFIX = `cyclone_${randomBytes(4).toString('hex')}_`;

export interface Prepared {
  readonly name: string;
  usedAt: number;
  /** Set once it has run. */
  shape?: RowShape;
}

/** What each connection has prepared, by text. */
const connections = new WeakMap<ClientBase, Map<string, Prepared>>();
/** Counts uses, which orders them and makes each name new. */
let uses = 0;

/** A statement's place on a connection. On a full connection it replaces the one that has gone unused longest. */
export function preparedOn(client: ClientBase, text: string): Prepared {
  const statements = connections.getOrInsertComputed(client, () => new Map());
  let prepared = statements.get(text);
  if (!prepared) {
    if (statements.size >= MAX_PREPARED) dropStalest(client as Client, statements);
    statements.set(text, (prepared = { name: `${PREFIX}${uses}`, usedAt: 0 }));
  }
  prepared.usedAt = ++uses;
  return prepared;
}

function dropStalest({ connection }: Client, statements: Map<string, Prepared>): void {
  const [text, { name }] = [...statements].reduce((a, b) => (a[1].usedAt < b[1].usedAt ? a : b));
  statements.delete(text);
  // Unlike DEALLOCATE, the protocol's Close takes no round trip, and does not fail on a name that is unknown.
  connection.close({ type: 'S', name }, true);
}
