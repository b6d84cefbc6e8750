import { LIMITS } from './limits.js';
import { isPlainKey, revive, TAG } from './payload-tags.js';
import { PayloadWriter, tooLarge } from './payload-writer.js';
import { isStorableText } from './text.js';

/** An encoded value: JSON text that jsonb accepts. */
export type Json = string;

/** What a `T` arrives as once stored: a class instance is its data, without its methods. */
export type Stored<T> = unknown extends T
  ? T
  : T extends string | number | boolean | bigint | null | undefined | void | Date
    ? T
    : T extends readonly (infer Item)[]
      ? Item[] extends T
        ? T extends unknown[]
          ? Stored<Item>[]
          : readonly Stored<Item>[]
        : { [K in keyof T]: Stored<T[K]> }
      : {
          [K in keyof T as IsMethod<T[K]> extends true ? never : K]: Stored<T[K]>;
        };

export type IsMethod<T> = 0 extends 1 & T
  ? false
  : [NonNullable<T>] extends [never]
    ? false
    : NonNullable<T> extends (...args: never[]) => unknown
      ? true
      : false;

/** No value at all. */
export const NOTHING: Json = `{"${TAG}":[]}`;

/** Without its opening quote, at each of which a search would have to stop. */
const TAG_AS_KEY = `${TAG}"`;
const MAX_BYTES_PER_CODE_UNIT = 3;
const NOT_PLAIN = -1;

/** Encodes a value so that `decode` gives an equal one, or throws a `PayloadError` that names the path. */
export function encode(
  value: unknown,
  label: string = 'payload',
  maxBytes: number = LIMITS.payloadBytes,
): Json {
  if (value === undefined) return NOTHING;
  const json =
    spendOnPlain(value, 0, maxBytes) >= 0
      ? JSON.stringify(value)
      : new PayloadWriter(label, maxBytes, 'given').write(value);
  if (json.length * MAX_BYTES_PER_CODE_UNIT > maxBytes && Buffer.byteLength(json) > maxBytes) {
    throw tooLarge(label, maxBytes);
  }
  return json;
}

export function decode(json: Json): unknown {
  const parsed: unknown = JSON.parse(json);
  return json.includes(TAG_AS_KEY) ? revive(parsed) : parsed;
}

/** The same text for equal values, whatever the order of their keys. For hashes. */
export function canonical(value: unknown): string {
  return new PayloadWriter('value', Infinity, 'sorted').write(value);
}

/**
 * Gives what is left of a size budget, or a negative number unless `JSON.stringify` keeps the value
 * exactly. Every payload passes here, so it allocates nothing and leaves explanations to the writer.
 */
function spendOnPlain(value: unknown, depth: number, budget: number): number {
  if (typeof value === 'string') return isStorableText(value) ? budget - value.length - 1 : NOT_PLAIN;
  if (typeof value === 'number')
    return Number.isFinite(value) && !Object.is(value, -0) ? budget - 1 : NOT_PLAIN;
  if (typeof value === 'boolean' || value === null) return budget - 1;
  if (typeof value !== 'object' || depth >= LIMITS.nesting) return NOT_PLAIN;

  const fields = value as Record<string, unknown>;
  if (typeof fields['toJSON'] === 'function') return NOT_PLAIN;
  let left = budget - 1;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && left >= 0; index++)
      left = spendOnPlain(value[index], depth + 1, left);
    return left;
  }
  if (!isPlainObject(value)) return NOT_PLAIN;
  for (const key in fields) {
    const field = fields[key];
    if (field === undefined) continue;
    if (left < 0 || !isPlainKey(key)) return NOT_PLAIN;
    left = spendOnPlain(field, depth + 1, left - key.length);
  }
  return left;
}

/** True of object literals from any realm. */
function isPlainObject(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === null) return !JSON.isRawJSON(value);
  return prototype === Object.prototype || Object.getPrototypeOf(prototype) === null;
}
