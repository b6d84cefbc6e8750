import { extname } from 'node:path';
import type { Reply } from './http.js';

const TYPES: Readonly<Record<string, string>> = {
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
};

/**
 * The page or one of its files. Every link is relative, so the dashboard need not know where it is mounted.
 * `pathname` is the address that the browser asked for.
 */
export async function servePage(file: string, pathname: string): Promise<Reply | undefined> {
  const { assets } = await import('./page-assets.js');
  if (file === '') {
    // Without a trailing slash, a browser resolves links against the parent of the last segment.
    const segment = pathname.slice(pathname.lastIndexOf('/') + 1).replace(/["&<>]/g, encodeURIComponent);
    const body = assets['index.html']!.replaceAll('="./', () => `="./${segment && `${segment}/`}`);
    return { type: 'text/html', body };
  }
  const type = TYPES[extname(file)];
  const body = assets[file];
  return type && body !== undefined ? { type, body, immutable: true } : undefined;
}
