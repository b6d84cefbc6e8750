import type { IncomingMessage, ServerResponse } from 'node:http';
import type { CycloneClient } from '../../lib/client/cyclone-client.js';
import { CycloneError } from '../../lib/values/cyclone.error.js';
import { ConfigurationError } from '../../lib/values/errors.js';
import { checkFlag, checkOptions } from '../../lib/values/limits.js';
import { Api } from './api/api.js';
import { Fields } from './api/fields.js';
import { errorReply, isCrossSite, jsonReply, readJsonBody, send, type Reply } from './http.js';
import type { DashboardOptions } from './options.js';
import { servePage } from './serve-page.js';

/** What a framework has already made of a request. */
export interface Routed<Request> {
  /** Below the dashboard's own path, with no leading slash. */
  readonly path?: string;
  /** The framework's request, which `authorize` is given. */
  readonly request?: Request;
}

/** Answers every request itself, and never rejects. */
export type DashboardHandler<Request = IncomingMessage> = (
  request: IncomingMessage,
  response: ServerResponse,
  routed?: Routed<Request>,
) => Promise<void>;

/**
 * The dashboard for a plain Node server. In a Nest app, use `CycloneDashboardModule`.
 *
 * @example
 * const dashboard = createDashboardHandler(cyclone, { authorize: localOnly });
 * createServer((request, response) => void dashboard(request, response)).listen(4000, '127.0.0.1');
 */
export function createDashboardHandler<Request = IncomingMessage>(
  client: CycloneClient,
  options: DashboardOptions<Request>,
): DashboardHandler<Request> {
  checkOptions(options, ['authorize', 'readOnly', 'redact', 'onError'], "The dashboard's options");
  if (typeof options.authorize !== 'function') {
    throw new ConfigurationError(
      'The dashboard shows payloads and changes runs, so it must be protected. Give it `authorize`, or `guards` in Nest. On your own machine, use `authorize: localOnly`.',
    );
  }
  const alwaysReadOnly = checkFlag(options.readOnly ?? false, 'readOnly');
  const { reads, actions, afterAction } = new Api(client, options.redact);

  async function answer(raw: IncomingMessage, routed: Routed<Request>): Promise<Reply> {
    const request = routed.request ?? (raw as Request);
    const access = await options.authorize(request);
    if (access !== true && access !== 'read-only')
      throw new CycloneError('FORBIDDEN', 'You may not use this dashboard. Sign in, or ask for access.');
    const readOnly = alwaysReadOnly || access === 'read-only';

    const [pathname, query] = splitUrl(raw.url);
    const path = routed.path ?? pathname.slice(1);
    const isRead = raw.method === 'GET' || raw.method === 'HEAD';
    if (!path.startsWith('api/')) {
      const [asked] = splitUrl((raw as { originalUrl?: string }).originalUrl ?? raw.url);
      return (isRead ? await servePage(path, asked) : undefined) ?? notFound();
    }

    if (isCrossSite(raw))
      throw new CycloneError('CROSS_SITE', "Only the dashboard's own page may call its API.");
    const name = path.slice('api/'.length);
    if (isRead && name === 'session') return jsonReply({ readOnly });
    if (isRead) return call(reads, name, Object.fromEntries(new URLSearchParams(query)));
    if (raw.method !== 'POST') notFound();
    if (readOnly) throw new CycloneError('READ_ONLY', 'This dashboard is read-only.');
    const body = await readJsonBody(raw, (request as { body?: unknown }).body);
    return call(actions, name, body).finally(afterAction);
  }

  function explain(error: unknown): Reply {
    if (error instanceof CycloneError) return errorReply(error);
    (options.onError ?? console.error)(error);
    return errorReply(new CycloneError('INTERNAL', "Something went wrong. The server's log has the cause."));
  }

  return async (request, response, routed = {}) => {
    const reply = await answer(request, routed).catch(explain);
    // `authorize` may have answered by itself, with a redirect or a challenge.
    if (!response.headersSent) send(response, reply);
  };
}

type Routes = Readonly<Record<string, (fields: Fields) => Promise<unknown>>>;

async function call(routes: Routes, name: string, values: unknown): Promise<Reply> {
  if (!Object.hasOwn(routes, name)) notFound();
  return jsonReply(await routes[name]!(new Fields(values)));
}

function splitUrl(url = '/'): [pathname: string, query: string] {
  const mark = url.indexOf('?');
  return mark < 0 ? [url, ''] : [url.slice(0, mark), url.slice(mark + 1)];
}

function notFound(): never {
  throw new CycloneError('NOT_FOUND', 'The dashboard has nothing at this address.');
}
