import { useEffect, useState } from 'react';
import type { Api } from '../../api/api.js';
import { queryString, type Query } from './route.js';

/** A value after a trip through JSON. */
type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;
type Results<Routes> = {
  [Name in keyof Routes]: Routes[Name] extends (...args: never[]) => Promise<infer T> ? Wire<T> : never;
};

export type Reads = Results<Api['reads']> & { session: { readOnly: boolean } };
export type Actions = Results<Api['actions']>;

class ApiError extends Error {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}

const BASE = `${location.origin}${location.pathname.replace(/\/?$/, '/')}api/`;
const CHANGED = 'cyclone:changed';
/** A page rests this many times as long as its last read took, so it backs off from a busy database. */
const REST_FACTOR = 20;
const MAX_REST = 30_000;
const USUAL_PACE = 5000;
/** Without a limit, one read that hangs would leave old figures on show with no warning. */
const READ_TIMEOUT = 60_000;

let clockOffset = 0;

/** The server's time, so that "5s ago" is true on a laptop whose clock is not. */
export function now(): number {
  return Date.now() + clockOffset;
}

async function request<T>(path: string, init?: RequestInit): Promise<T> {
  const response = await fetch(BASE + path, init).catch(() => {
    throw new ApiError('The server cannot be reached.');
  });
  const offset = Date.parse(response.headers.get('date') ?? '') - Date.now();
  clockOffset = Math.abs(offset) > 3000 ? offset : 0;
  const body = (await response.json().catch(() => {
    throw new ApiError(`The server answered ${response.status} without data. You may need to sign in again.`);
  })) as T & Partial<ApiError>;
  if (response.ok) return body;
  throw new ApiError(body.message ?? `The server answered ${response.status}.`, body.code);
}

export function read<Name extends keyof Reads>(name: Name, query: Query = {}): Promise<Reads[Name]> {
  return request(name + queryString(query), { signal: AbortSignal.timeout(READ_TIMEOUT) });
}

/** Makes a change, after which everything on the page is read again. */
export function act<Name extends keyof Actions>(name: Name, fields: Query): Promise<Actions[Name]> {
  const init = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(fields),
  };
  return request<Actions[Name]>(name, init).finally(refresh);
}

export function refresh(): void {
  dispatchEvent(new Event(CHANGED));
}

export interface Live<T> {
  /** The last good answer, which stays through later errors. */
  readonly data?: T;
  readonly error?: ApiError;
}

interface LiveOptions<T> {
  /** Milliseconds between reads. */
  readonly every?: number | ((data: T) => number);
  /** A change of this makes it read again at once, with the last answer on show meanwhile. */
  readonly rereadOn?: string;
}

/** Reads now, and again every so often while the tab is visible. */
export function useLive<Name extends keyof Reads>(
  name: Name,
  query: Query = {},
  { every = USUAL_PACE, rereadOn }: LiveOptions<Reads[Name]> = {},
): Live<Reads[Name]> {
  const key = name + queryString(query);
  const [state, setState] = useState<Live<Reads[Name]> & { key?: string }>({});

  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let latest = 0;
    async function load(): Promise<void> {
      clearTimeout(timer);
      const turn = ++latest;
      if (document.hidden && turn > 1) return;
      const started = performance.now();
      const result: Live<Reads[Name]> = await read(name, query).then(
        (data) => ({ data }),
        (error: ApiError) => ({ error }),
      );
      if (turn !== latest) return;
      setState((last) => ({ key, data: last.key === key ? last.data : undefined, ...result }));
      const { data } = result;
      const pace = !data ? USUAL_PACE : typeof every === 'number' ? every : every(data);
      const rest = Math.min((performance.now() - started) * REST_FACTOR, MAX_REST);
      timer = setTimeout(reload, Math.max(pace, rest));
    }
    const reload = (): void => void load();
    const listening = new AbortController();
    addEventListener(CHANGED, reload, listening);
    document.addEventListener('visibilitychange', reload, listening);
    reload();
    return () => {
      latest++;
      clearTimeout(timer);
      listening.abort();
    };
  }, [key, rereadOn]);

  return state.key === key ? state : {};
}
