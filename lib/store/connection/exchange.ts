import pg, { type Connection, type FieldDef } from 'pg';
import type { Prepared } from './prepared-statements.js';
import { readRow, shapeOf, type RowShape } from './row-shapes.js';

export interface Request {
  readonly text: string;
  readonly values: (string | Buffer | null)[];
  readonly prepared?: Prepared;
}

type Callback = (error: Error | null, results?: unknown[][]) => void;

/** What the driver's own Query has, though its types leave it out. Tracing libraries wrap the callback. */
const Query = pg.Query as unknown as new (text: string, callback: Callback) => { callback: Callback };

/**
 * Statements that share one round trip, as a query of the driver's. The server skips those after one that fails.
 * A lone request with no values may hold several statements.
 */
export class Exchange extends Query {
  /** OpenTelemetry adds its comment to a query with no name by making a plain copy, which could not be sent. */
  readonly name = '';
  readonly #results: unknown[][] = [];
  #rows: unknown[] = [];
  #shape?: RowShape;

  /** The driver reads `query_timeout`: the milliseconds to wait for the reply. */
  constructor(
    private readonly requests: readonly Request[],
    readonly query_timeout: number | undefined,
    callback: Callback,
  ) {
    super(requests.map(({ text }) => text).join('; '), callback);
  }

  submit(connection: Connection): void {
    const [first, second] = this.requests;
    if (!second && first!.values.length === 0) return connection.query(first!.text);
    // Not before now: one that was queued ahead may have prepared the same statement.
    this.#shape = first!.prepared?.shape;
    connection.stream.cork();
    for (const request of this.requests) send(connection, request);
    // In a transaction, the last portal would keep its snapshot, and hold back vacuum.
    connection.close({ type: 'P', name: '' }, true);
    connection.sync();
    connection.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: FieldDef[] }): void {
    this.#shape = shapeOf(fields);
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    this.#rows.push(readRow(this.#shape!, fields));
  }

  handleCommandComplete(): void {
    const { prepared } = this.requests[this.#results.length] ?? {};
    if (prepared) prepared.shape ??= this.#shape ?? shapeOf([]);
    this.#results.push(this.#rows);
    this.#rows = [];
    this.#shape = this.requests[this.#results.length]?.prepared?.shape;
  }

  handleError(error: Error): void {
    this.callback(error);
  }

  handleReadyForQuery(): void {
    this.callback(null, this.#results);
  }
}

function send(connection: Connection, { text, values, prepared }: Request): void {
  const name = prepared?.name ?? '';
  const isNew = !prepared?.shape;
  // A first run that failed may have left it parsed. Closing a name that is unknown is no error.
  if (isNew && prepared) connection.close({ type: 'S', name }, true);
  if (isNew) connection.parse({ name, text, types: [] }, true);
  connection.bind({ statement: name, values }, true);
  if (isNew) connection.describe({ type: 'P' }, true);
  connection.execute(null, true);
}
