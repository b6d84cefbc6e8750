import type { IncomingMessage, ServerResponse } from 'node:http';
import { CycloneError } from '../../lib/values/cyclone.error.js';
import { parseJson } from '../../lib/values/json-input.js';

const MAX_BODY_BYTES = 2 ** 20;

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** The status of each error code that is not a plain bad request. */
const STATUSES: Readonly<Record<string, number>> = {
  FORBIDDEN: 403,
  CROSS_SITE: 403,
  READ_ONLY: 403,
  NOT_FOUND: 404,
  RUN_NOT_FOUND: 404,
  SCHEDULE_NOT_FOUND: 404,
  KEY_CONFLICT: 409,
  KIND_IN_USE: 409,
  RETRY_REFUSED: 409,
  SIGNAL_REFUSED: 409,
  LIMIT_EXCEEDED: 413,
  INTERNAL: 500,
  CLIENT_CLOSED: 503,
  DATABASE_UNAVAILABLE: 503,
  SCHEMA_VERSION: 503,
};

export interface Reply {
  readonly status?: number;
  readonly type: string;
  readonly body: string;
  /** For a file whose name holds a hash of its content. */
  readonly immutable?: boolean;
}

export function jsonReply(value: unknown, status?: number): Reply {
  return { status, type: 'application/json', body: JSON.stringify(value ?? null) };
}

export function errorReply({ code, message }: CycloneError): Reply {
  return jsonReply({ code, message }, STATUSES[code] ?? 400);
}

export function send(response: ServerResponse, { status = 200, type, body, immutable }: Reply): void {
  response.writeHead(status, {
    ...HEADERS,
    'cache-control': immutable ? 'private, max-age=31536000, immutable' : 'no-store',
    'content-type': `${type}; charset=utf-8`,
    'content-length': Buffer.byteLength(body),
  });
  response.end(body);
}

/**
 * Whether a browser sent this for another site's page. It goes by what the browser itself attests, so it holds
 * under a permissive CORS policy too. Browsers send Sec-Fetch-Site only to HTTPS and loopback addresses.
 */
export function isCrossSite({ headers }: IncomingMessage): boolean {
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  const { origin } = headers;
  return origin !== undefined && (!URL.canParse(origin) || new URL(origin).host !== headers.host);
}

/** `parsed` is the body, if the host's framework has read it already. */
export async function readJsonBody(request: IncomingMessage, parsed: unknown): Promise<unknown> {
  if (!/^application\/json\b/i.test(request.headers['content-type'] ?? '')) {
    throw new CycloneError('INVALID_ARGUMENT', 'Send the body as application/json.');
  }
  if (request.readableEnded) return parsed;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_BODY_BYTES)
      throw new CycloneError('LIMIT_EXCEEDED', 'A request may be at most 1 MiB. Use the CLI for more.');
    chunks.push(chunk);
  }
  return parseJson(Buffer.concat(chunks).toString(), 'The body');
}
