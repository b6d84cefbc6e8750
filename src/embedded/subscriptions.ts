import pg from 'pg';
import { channelOf, commandOf, sqlOf } from './protocol.js';

/** The backend's one set of channels is everyone's, so only the SQL says who asked for which. */
const LISTEN_STATEMENT = /\b(un)?listen\s+(?:"((?:[^"]|"")+)"|([^\s;]+))/gi;

export interface Subscriber {
  push(notification: Buffer): void;
}

/** Which connection listens on which channel. */
export class Subscriptions {
  private readonly channels = new Map<Subscriber, Set<string>>();
  private unlistened = false;

  /** Takes note of each LISTEN and UNLISTEN that a request carried out. */
  record(subscriber: Subscriber, request: Buffer[], reply: Buffer[]): void {
    if (!reply.some((message) => commandOf(message).endsWith('LISTEN'))) return;
    const channels = this.channels.getOrInsert(subscriber, new Set());
    for (const [, un, quoted, bare = ''] of request.map(sqlOf).join(';').matchAll(LISTEN_STATEMENT)) {
      const channel = quoted?.replaceAll('""', '"') ?? bare.toLowerCase();
      if (!un) channels.add(channel);
      else if (bare === '*') channels.clear();
      else channels.delete(channel);
      this.unlistened ||= Boolean(un);
    }
  }

  deliver(notification: Buffer): void {
    const channel = channelOf(notification);
    for (const [subscriber, channels] of this.channels)
      if (channels.has(channel)) subscriber.push(notification);
  }

  forget(subscriber: Subscriber): void {
    this.channels.delete(subscriber);
  }

  /** One connection's UNLISTEN is the backend's too. This is the SQL that restores the others' channels. */
  takeRepair(): string {
    if (!this.unlistened) return '';
    this.unlistened = false;
    const wanted = [...this.channels.values()].flatMap((channels) => [...channels]);
    return wanted.map((channel) => `LISTEN ${pg.escapeIdentifier(channel)};`).join('');
  }
}
