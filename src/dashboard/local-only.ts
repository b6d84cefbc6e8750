import type { IncomingMessage } from 'node:http';

const LOOPBACK_ADDRESS = /^(::1$|(::ffff:)?127\.)/;
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

/**
 * An `authorize` function for development. It admits a browser on this machine that asked for a loopback
 * name, so a site whose DNS points at 127.0.0.1 stays out, and so does whatever a proxy says it forwarded.
 *
 * @example
 * CycloneDashboardModule.forRoot({ authorize: localOnly })
 */
export function localOnly({ socket, headers }: Pick<IncomingMessage, 'socket' | 'headers'>): boolean {
  return (
    LOOPBACK_ADDRESS.test(socket.remoteAddress ?? '') &&
    LOOPBACK_HOST.test(headers.host ?? '') &&
    headers['x-forwarded-for'] === undefined &&
    headers['x-real-ip'] === undefined &&
    headers.forwarded === undefined
  );
}
