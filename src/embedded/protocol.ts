// The little of PostgreSQL's wire protocol that sharing one backend takes.
// A message is a type letter, a 32-bit length that counts itself, and a body.

const HEADER_SIZE = 5;

/** After one of these (Query, Sync, Flush), the client waits for an answer. */
const REQUEST_ENDS = new Set(['Q', 'S', 'H']);

function message(type: string, body: string): Buffer {
  const bytes = Buffer.from(`${type}\0\0\0\0${body}`);
  bytes.writeInt32BE(bytes.length - 1, 1);
  return bytes;
}

const READY = message('Z', 'I');

/** AuthenticationOk, then ReadyForQuery. */
export const WELCOME = Buffer.concat([message('R', '\0\0\0\0'), READY]);

export function query(sql: string): Buffer {
  return message('Q', `${sql}\0`);
}

/** After an error, the backend may ignore all until Sync; before one, Sync alone would commit. */
export const ABORT = Buffer.concat([query('ROLLBACK'), message('S', ''), query('ROLLBACK')]);

/** What the backend would answer to a statement that failed outside a transaction. */
export function refusal(sqlState: string, text: string): Buffer {
  return Buffer.concat([message('E', `SERROR\0C${sqlState}\0M${text}\0\0`), READY]);
}

export function typeOf(bytes: Buffer): string {
  return String.fromCharCode(bytes.readUInt8(0));
}

export function endsRequest(bytes: Buffer): boolean {
  return REQUEST_ENDS.has(typeOf(bytes));
}

/** Cuts whole messages apart. */
export function split(bytes: Buffer): Buffer[] {
  const messages: Buffer[] = [];
  for (let start = 0; start < bytes.length;) {
    const end = start + 1 + bytes.readInt32BE(start + 1);
    messages.push(bytes.subarray(start, end));
    start = end;
  }
  return messages;
}

/** Whether a reply leaves the backend outside any transaction. */
export function endsIdle(reply: Buffer[]): boolean {
  return reply.at(-1)?.equals(READY) ?? false;
}

function strings(bytes: Buffer, offset: number): string[] {
  return bytes.toString('utf8', offset).split('\0');
}

/** The start-up message has no type letter: a length, a version, then names and values in turn. */
export function applicationName(startup: Buffer): string {
  const fields = strings(startup, 8);
  return fields.find((_, index) => index % 2 === 1 && fields[index - 1] === 'application_name') ?? '';
}

/** The SQL text of a Query or Parse message; empty for any other. */
export function sqlOf(bytes: Buffer): string {
  const position = ['Q', 'P'].indexOf(typeOf(bytes));
  return position < 0 ? '' : (strings(bytes, HEADER_SIZE)[position] ?? '');
}

/** The command that a CommandComplete message reports, such as `LISTEN`; empty for any other message. */
export function commandOf(bytes: Buffer): string {
  return typeOf(bytes) === 'C' ? bytes.toString('utf8', HEADER_SIZE, bytes.length - 1) : '';
}

/** A NotificationResponse holds the sender's process id, the channel and the payload. */
export function channelOf(notification: Buffer): string {
  return strings(notification, HEADER_SIZE + 4)[0] ?? '';
}
