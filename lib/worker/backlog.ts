import type { WorkHint } from '../runtime/news.js';
import type { Ask } from '../store/steps/claim-steps.js';
import { streamId, type Stream } from '../store/steps/streams.js';
import type { Survey } from '../store/steps/survey.js';
import { SLOT, type Capacity, type Pace, type Pool } from './capacity.js';

const MAX_CLAIM = 2000;
const LAST_PRIORITY = 2 ** 31 - 1;
const MAX_EMPTY_STREAMS = 1000;

type Key = Pick<Stream, 'priority' | 'position'>;

interface KnownStream extends Pick<Stream, 'kind' | 'queue' | 'suspect'> {
  readonly id: string;
  readonly pace: Pace;
  readonly pool: Pool;
  /** `unknown`: empty up to the cursor's priority, and not looked at beyond it. */
  state: 'waiting' | 'unknown' | 'empty';
  cursor: Key;
  /** The value of the backlog's counter when a hint last named it. */
  hintedAt: number;
}

export interface PlannedAsk extends Ask {
  readonly stream: KnownStream;
  /** Of each step. The pool's load already counts all that are asked for. */
  readonly weight: number;
  readonly plannedAt: number;
}

/**
 * What this worker knows of the available steps that it could run, and whose turn it is. Priority is strict
 * within a queue; queues and kinds take turns, so that a busy one starves no other.
 */
export class Backlog {
  /** Counts hints, so that an answer from the database can be told from the news that overtook it. */
  hints = 0;
  /** Least recently served first. */
  readonly #streams = new Map<string, KnownStream>();
  #pausedQueues?: Set<string>;
  /** Pauses made in this process, with the counter's value, until a survey that began later has answered. */
  readonly #freshPauses = new Map<string, number>();

  constructor(private readonly capacity: Capacity) {}

  hint({ kind, queue, priority }: WorkHint): void {
    const stream = this.#streamOf({ kind, queue, suspect: false }, { priority, position: 0 });
    if (!stream) return;
    if (
      priority < stream.cursor.priority ||
      (priority > stream.cursor.priority && stream.state === 'empty')
    ) {
      stream.cursor = { priority, position: 0 };
    }
    stream.state = 'waiting';
    stream.hintedAt = ++this.hints;
  }

  pause(queue: string): void {
    this.#freshPauses.set(queue, ++this.hints);
    this.#pausedQueues?.add(queue);
  }

  isPaused(queue: string): boolean {
    return this.#pausedQueues !== undefined && this.#pausedQueues.size > 0 && this.#pausedQueues.has(queue);
  }

  /** A survey moves each cursor back to its head, where steps that committed late have landed. */
  observe({ heads, pausedQueues }: Survey, startedAt: number): void {
    this.#pausedQueues = new Set(pausedQueues);
    for (const [queue, pausedAt] of this.#freshPauses) {
      if (pausedAt > startedAt) this.#pausedQueues.add(queue);
      else this.#freshPauses.delete(queue);
    }
    for (const stream of this.#streams.values()) {
      if (stream.hintedAt > startedAt) continue;
      stream.state = 'empty';
      if (this.#streams.size > heads.length + MAX_EMPTY_STREAMS) this.#streams.delete(stream.id);
    }
    this.#noteHeads(heads);
  }

  /** The unknown streams that may hold something more urgent than all that is known to wait in their queue. */
  get doubts(): Stream[] {
    const live = this.#live();
    const unknown = live.filter(({ state }) => state === 'unknown');
    if (unknown.length === 0) return [];
    const known = mostUrgent(live.filter(({ state }) => state === 'waiting'));
    return unknown
      .filter(({ queue, cursor }) => cursor.priority < (known.get(queue) ?? Infinity))
      .map(({ kind, queue, suspect, cursor }) => ({ kind, queue, suspect, ...cursor }));
  }

  /** `heads` are the next keys of those of the doubts that have a step. A hint or a survey may have come first. */
  resolve(doubts: readonly Stream[], heads: readonly Stream[]): void {
    for (const doubt of doubts) {
      const stream = this.#streams.get(streamId(doubt));
      if (stream?.state === 'unknown') stream.state = 'empty';
    }
    this.#noteHeads(heads);
  }

  #noteHeads(heads: readonly Stream[]): void {
    for (const head of heads) {
      const cursor = { priority: head.priority, position: head.position - 1 };
      const stream = this.#streamOf(head, cursor);
      if (!stream) continue;
      if (stream.state === 'empty' || isBefore(cursor, stream.cursor)) stream.cursor = cursor;
      stream.state = 'waiting';
    }
  }

  /** Whether steps that this worker could claim are, or may be, waiting. */
  get hasWork(): boolean {
    return this.#live().length > 0;
  }

  hasWorkFor(pool: Pool): boolean {
    for (const stream of this.#streams.values())
      if (stream.pool === pool && this.#isLive(stream)) return true;
    return false;
  }

  /** For each queue in which something waits, its most urgent priority; a paused queue bars all. */
  urgency(): Map<string, number> | undefined {
    if (!this.#pausedQueues) return undefined;
    const urgency = mostUrgent(this.#live());
    for (const queue of this.#pausedQueues) urgency.set(queue, -Infinity);
    return urgency;
  }

  /** Shares out the pools' room, and adds what it asks for to their load. */
  plan(takesSuspect: boolean): PlannedAsk[] {
    const live = this.#live().filter((stream) => takesSuspect || !stream.suspect);
    const urgency = mostUrgent(live);
    const asks: PlannedAsk[] = [];
    for (const pool of this.capacity.pools) {
      if (!pool.wantsWork) continue;
      const ready = live.filter(
        ({ pool: own, state, queue, cursor }) =>
          own === pool && state === 'waiting' && cursor.priority === urgency.get(queue),
      );
      const share = pool.room / ready.length;
      for (const stream of ready) {
        if (stream.suspect && asks.some(({ suspect }) => suspect)) continue;
        const weight = stream.suspect ? SLOT : stream.pace.weightIn(pool);
        // A slow kind keeps its turn until a whole slot is free; else fast kinds would take every sliver.
        if (weight > pool.room) break;
        const most = stream.suspect ? 1 : Math.ceil(MAX_CLAIM / ready.length);
        const count = Math.max(1, Math.min(Math.floor(Math.min(share, pool.room) / weight), most));
        const { kind, queue, suspect, cursor } = stream;
        const worstPriority = rivalPriority(live, stream);
        asks.push({
          kind,
          queue,
          suspect,
          ...cursor,
          worstPriority,
          count,
          stream,
          weight,
          plannedAt: this.hints,
        });
        pool.ask(weight, count);
        this.#streams.delete(stream.id);
        this.#streams.set(stream.id, stream);
      }
    }
    return asks;
  }

  /** `last` is the key of the last step that the claim reached; `exhausted`, whether it found fewer than it sought. */
  claimed(ask: PlannedAsk, last: Key | undefined, exhausted: boolean): void {
    const { stream } = ask;
    if (isBefore(stream.cursor, ask)) return;
    if (last && isBefore(stream.cursor, last))
      stream.cursor = { priority: last.priority, position: last.position };
    if (!exhausted || stream.hintedAt > ask.plannedAt) return;
    stream.state = ask.worstPriority === LAST_PRIORITY ? 'empty' : 'unknown';
    if (stream.state === 'unknown') stream.cursor = { priority: ask.worstPriority + 1, position: 0 };
  }

  #live(): KnownStream[] {
    return [...this.#streams.values()].filter((stream) => this.#isLive(stream));
  }

  #isLive({ state, queue }: KnownStream): boolean {
    return state !== 'empty' && !this.isPaused(queue);
  }

  #streamOf({ kind, queue, suspect }: Omit<Stream, keyof Key>, cursor: Key): KnownStream | undefined {
    const id = streamId({ kind, queue, suspect });
    const known = this.#streams.get(id);
    if (known) return known;
    const pace = this.capacity.paceOf(kind);
    const pool = this.capacity.poolOf(queue);
    if (!pace || !pool) return undefined;
    const stream: KnownStream = { id, kind, queue, suspect, pace, pool, state: 'empty', cursor, hintedAt: 0 };
    this.#streams.set(id, stream);
    return stream;
  }
}

function mostUrgent(streams: readonly KnownStream[]): Map<string, number> {
  const urgency = new Map<string, number>();
  for (const { queue, cursor } of streams)
    urgency.set(queue, Math.min(urgency.get(queue) ?? Infinity, cursor.priority));
  return urgency;
}

/** The most urgent priority among the other streams of a stream's queue. */
function rivalPriority(streams: readonly KnownStream[], own: KnownStream): number {
  let priority = LAST_PRIORITY;
  for (const stream of streams) {
    if (stream !== own && stream.queue === own.queue) priority = Math.min(priority, stream.cursor.priority);
  }
  return priority;
}

function isBefore(a: Key, b: Key): boolean {
  return a.priority < b.priority || (a.priority === b.priority && a.position < b.position);
}
