import * as fc from 'fast-check';
import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { PayloadError } from '../../../lib/values/errors.js';
import { canonical, decode, encode, NOTHING } from '../../../lib/values/payload.js';
import { storable } from './storable.js';

const runs = { seed: 7, numRuns: 500 };

/** Respaces and reorders as jsonb does, and checks that it would take each string. */
function rewritten(json: string) {
  const parsed = JSON.parse(json, (key, value) => {
    expect(key + ' ' + (typeof value === 'string' ? value : '')).not.toMatch(/[\p{Cs}]|\0/u);
    return value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).toReversed())
      : value;
  });
  return JSON.stringify(parsed, null, 1);
}

const nested = (depth: number): unknown => (depth === 0 ? 1 : [nested(depth - 1)]);

describe('payloads', () => {
  it('come out equal to what went in, however the JSON is reordered and spaced', async () => {
    await fc.assert(
      fc.property(storable, (value) => {
        expect(decode(rewritten(encode(value)))).toStrictEqual(value);
      }),
      runs,
    );
  });

  it('compose by concatenation', async () => {
    await fc.assert(
      fc.property(storable, storable, (a, b) => {
        expect(decode(`{"pair":[${encode(a)},${encode(b)}]}`)).toStrictEqual({ pair: [a, b] });
      }),
      runs,
    );
  });

  it('have one canonical text whatever the order of keys', async () => {
    await fc.assert(
      fc.property(storable, (value) => {
        expect(canonical(decode(rewritten(encode(value))))).toBe(canonical(value));
      }),
      runs,
    );
    expect(canonical({ b: 1, a: [2] })).toBe('{"a":[2],"b":1}');
  });

  it('are stored as themselves when plain, and tagged only in place', () => {
    expect(encode({ file_id: 'a', gone: undefined, n: [1, null] })).toBe('{"file_id":"a","n":[1,null]}');
    expect(encode({ file_id: 'a', size: 1n })).toBe('{"file_id":"a","size":{"$cy":["bigint","1"]}}');
    expect(encode(undefined)).toBe(NOTHING);
  });

  it('keep a __proto__ key as data', () => {
    const decoded = decode(`{"__proto__":${encode(new Date(5))}}`) as object;
    expect(Object.getPrototypeOf(decoded)).toBe(Object.prototype);
    expect(Object.entries(decoded)).toEqual([['__proto__', new Date(5)]]);
  });

  it('give a class instance as its data', () => {
    class Money {
      cents = 5;
      toJSON() {
        return 'five cents';
      }
    }
    class Empty {}
    expect(decode(encode([new Money(), new Empty()]))).toStrictEqual([{ cents: 5 }, {}]);
  });

  it('take values from another realm', () => {
    expect(decode(encode(runInNewContext('({ at: new Date(5), list: [{}] })')))).toStrictEqual({
      at: new Date(5),
      list: [{}],
    });
    expect(() => encode(runInNewContext('new Map()'))).toThrow(/Map/);
    expect(() => encode(runInNewContext('new Error("x")'))).toThrow(/Error/);
  });

  class Secret {
    #value = 1;
    reveal() {
      return this.#value;
    }
  }
  class Opaque {
    toJSON() {
      return 1;
    }
  }
  it.each(
    Object.entries({
      NaN: NaN,
      Infinity: Infinity,
      'an invalid Date': new Date(NaN),
      'a function': () => 1,
      'a symbol': Symbol('s'),
      'a Map': new Map(),
      'a Set': new Set(),
      'a Buffer': Buffer.from('a'),
      'a typed array': new Float32Array(1),
      'a RegExp': /a/,
      'an Error': new Error('a'),
      'a Promise': Promise.resolve(),
      'a URL': new URL('https://example.com'),
      'raw JSON': JSON.rawJSON('12345678901234567890'),
      'a boxed number': Object(1),
      'private fields': new Secret(),
      'only toJSON': new Opaque(),
    }),
  )('refuse %s, naming the path', (_, bad) => {
    const attempt = () => encode({ items: [{ 'a b': bad }] }, 'the input');
    expect(attempt).toThrow(PayloadError);
    expect(attempt).toThrow(
      expect.objectContaining({
        path: 'items[0]["a b"]',
        message: expect.stringContaining('the input: items[0]["a b"] '),
      }),
    );
  });

  it('refuse a cycle, but not a value that appears twice', () => {
    const loop: Record<string, unknown> = {};
    loop.left = loop.right = loop;
    expect(() => encode(loop)).toThrow(/right is circular/);
    const shared = { at: new Date(0) };
    expect(decode(encode([shared, shared]))).toEqual([shared, shared]);
  });

  it('are limited in nesting', () => {
    expect(decode(encode(nested(200)))).toEqual(nested(200));
    expect(() => encode(nested(201))).toThrow(/nesting limit of 200/);
  });

  it('are limited in bytes, exactly', async () => {
    await fc.assert(
      fc.property(
        storable.filter((value) => value !== undefined),
        (value) => {
          const bytes = Buffer.byteLength(encode(value));
          expect(encode(value, 'payload', bytes)).toBe(encode(value));
          expect(() => encode(value, 'payload', bytes - 1)).toThrow(`limit of ${bytes - 1} bytes`);
        },
      ),
      runs,
    );
  });

  it('are refused without being written out when sharing makes them huge', () => {
    let value: unknown = [];
    for (let level = 0; level < 60; level++) value = [value, value];
    expect(() => encode(value, 'payload', 10_000)).toThrow(/limit/);
  });

  it('refuse a tag that this build does not know', () => {
    expect(() => decode('{"$cy":["decimal","1"]}')).toThrow(/unknown tag "decimal"/);
  });
});
