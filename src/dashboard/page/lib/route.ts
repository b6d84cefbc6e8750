import { useSyncExternalStore } from 'react';

export type Query = Readonly<Record<string, string | undefined>>;

export interface Route {
  readonly path: string;
  readonly query: Query;
}

export function queryString(query: Query): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : '';
}

/** Routes live in the fragment, so the page works under any path. */
export function href(path: string, query: Query = {}): string {
  return `#/${path}${queryString(query)}`;
}

export function go(path: string, query?: Query): void {
  location.hash = href(path, query);
}

function subscribe(onChange: () => void): () => void {
  addEventListener('hashchange', onChange);
  return () => removeEventListener('hashchange', onChange);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [, path = '', query] = /^#\/([^?]*)(.*)$/.exec(hash) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}
