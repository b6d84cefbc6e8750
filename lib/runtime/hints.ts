import { createHash } from 'node:crypto';
import type { ClientConfig } from 'pg';
import { Emitter, type LifecycleEvent } from '../events.js';
import type { Database } from '../store/connection/database.js';
import { Listener } from '../store/connection/listener.js';
import { notify } from '../store/connection/notifications.js';
import type { Clock } from './clock.js';
import type { Log } from './log.js';
import { Loop } from './loop.js';
import { News } from './news.js';

/** Milliseconds between notifications; longer when there is too much to list anyway. */
const GAP = 5;
const BUSY_GAP = 25;
const MAX_LISTED = 100;
/** A notification holds just under 8,000 bytes. */
const MAX_PAYLOAD = 7900;
/** Workers poll often enough to learn of anything later than this by themselves. */
const SOON = 1000;

interface Wire {
  from: string;
  work: [kind: string, queue: string, priority: number][];
  finished: string[];
  look: boolean;
  finishedMore: boolean;
  halted: boolean;
}

interface HintsOptions {
  readonly db: Database;
  readonly clock: Clock;
  readonly log: Log;
  readonly events: Emitter<LifecycleEvent>;
  readonly tag: string;
  readonly listenConfig: ClientConfig;
  readonly embedded: boolean;
  /** Whether `listenDatabase` was given. */
  readonly vouched: boolean;
}

/**
 * Spreads news: to this process at once, and to others by NOTIFY, coalesced and from a connection of our own.
 * All of it is only a hint. Whoever listens also polls.
 */
export class Hints {
  readonly heard: Emitter<News>;
  /** Whether scanners run in this process, so that no other needs to hear of their work. */
  scansHere = false;
  /** Counts the news made here, so that a caller can tell whether anything has happened. */
  published = 0;
  /** Set once the connection for wake-ups has turned out to be a pooler's. */
  pollsOnly = false;
  readonly #sender: Loop;
  #outgoing?: News;
  #quietUntil = 0;
  #listener?: Listener;

  constructor(private readonly options: HintsOptions) {
    this.heard = new Emitter((error) => options.log.trouble('A wake-up', error));
    this.#sender = new Loop('A notification', options.log, () => this.#send());
  }

  get isListening(): boolean {
    return this.#listener?.listening ?? false;
  }

  publish(news: News): void {
    this.published++;
    this.heard.emit(news);
    for (const event of news.events) this.options.events.emit(event);

    const soon = this.options.clock.now() + SOON;
    const look = news.look || (!this.scansHere && Object.values(news.due).some((time) => time < soon));
    if (!look && !news.halted && news.work.size === 0 && news.finished.length === 0) return;
    const outgoing = (this.#outgoing ??= new News());
    for (const hint of news.work.values()) outgoing.addWork(hint);
    outgoing.look ||= look;
    outgoing.halted ||= news.halted;
    outgoing.finishedMore ||= outgoing.finished.length + news.finished.length > MAX_LISTED;
    if (!outgoing.finishedMore) outgoing.finished.push(...news.finished);
    this.#sender.wake(this.#quietUntil - performance.now());
  }

  /** Starts listening to other processes, if this one does not yet. */
  listen(): void {
    this.#listener ??= new Listener({
      config: this.options.listenConfig,
      channel: this.#channel(),
      pings: !this.options.embedded,
      vouched: this.options.vouched || this.options.embedded,
      onPooler: () => {
        this.pollsOnly = true;
        this.options.log.log(
          'The database is behind a pooler, so work from other processes is found by polling. ' +
            'For prompt wake-ups, give a direct connection as `listenDatabase`.',
        );
      },
      onMessage: (payload) => this.#receive(payload),
      onListening: () => this.heard.emit(Object.assign(new News(), { look: true, finishedMore: true })),
    });
  }

  async close(): Promise<void> {
    this.#listener?.close();
    await this.#sender.stop();
    await this.#send().catch(() => {});
  }

  async #send(): Promise<number> {
    const news = this.#outgoing;
    if (!news) return Infinity;
    this.#outgoing = undefined;
    this.#quietUntil = performance.now() + (news.finishedMore ? BUSY_GAP : GAP);
    const { look, finishedMore, halted, finished } = news;
    const work = [...news.work.values()].map(({ kind, queue, priority }): Wire['work'][0] => [
      kind,
      queue,
      priority,
    ]);
    const wire: Wire = { from: this.options.tag, work, finished, look, finishedMore, halted };
    if (Buffer.byteLength(JSON.stringify(wire)) > MAX_PAYLOAD) Object.assign(wire, { work: [], look: true });
    await notify(this.options.db, this.#channel(), JSON.stringify(wire));
    return Infinity;
  }

  #receive(payload: string): void {
    try {
      const { from, work, finished, look, finishedMore, halted } = JSON.parse(payload) as Wire;
      if (from === this.options.tag) return;
      const news = Object.assign(new News(), { look, finishedMore, halted });
      for (const [kind, queue, priority] of work) news.addWork({ kind, queue, priority });
      news.finished.push(...finished);
      this.heard.emit(news);
    } catch (error) {
      this.options.log.trouble('Reading a notification', error);
    }
  }

  /** One channel for each schema. A hash keeps it within the length of an identifier. */
  #channel(): string {
    return `cyclone_${createHash('sha256').update(this.options.db.schema).digest('hex').slice(0, 32)}`;
  }
}
