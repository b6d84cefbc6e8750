import { randomUUID } from 'node:crypto';

const UUID = /^[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{12}$/;
export const LOWEST_ID = '00000000-0000-0000-0000-000000000000';
export const HIGHEST_ID = 'ffffffff-ffff-ffff-ffff-ffffffffffff';
const IDS_PER_PREFIX = 4096;
const SUFFIXES = Array.from({ length: IDS_PER_PREFIX }, (_, count) => count.toString(16).padStart(3, '0'));

/**
 * Makes version 7 UUIDs that rise within a process, so that inserts land at the end of each index.
 * Ids of one millisecond share their random bits and differ in a counter: that costs one concatenation an id.
 */
export class IdSource {
  #time = 0;
  #prefix = '';
  #count = IDS_PER_PREFIX;

  next(now: number): string {
    if (now > this.#time || this.#count === IDS_PER_PREFIX) {
      this.#time = Math.max(now, this.#time + 1);
      // What follows a version 4 UUID's version is laid out as ours is, and it draws on cached entropy.
      this.#prefix = `${timePrefix(this.#time)}-7${randomUUID().slice(15, -3)}`;
      this.#count = 0;
    }
    return this.#prefix + SUFFIXES[this.#count++]!;
  }
}

/** Sorts before every id made at or after this time. */
export function firstIdAt(time: number): string {
  return `${timePrefix(Math.max(0, Math.floor(time)))}-0000-0000-000000000000`;
}

/** When an id was made, in milliseconds. */
export function timeOfId(id: string): number {
  return Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
}

/** The id as it is stored, or undefined for text that cannot be one. */
export function parseId(text: unknown): string | undefined {
  const id = typeof text === 'string' ? text.trim().toLowerCase() : '';
  return UUID.test(id) ? id : undefined;
}

function timePrefix(time: number): string {
  const hex = time.toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}`;
}
