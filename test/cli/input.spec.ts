import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { toJson } from '../../lib/values/display.js';
import { parseJson } from '../../lib/values/json-input.js';
import { readInputs, type InputOptions } from '../../src/cli/input.js';
import { duration, pastTime, time } from '../../src/cli/parsers.js';
import { tempFile } from './support.js';

async function valuesOf(name: string, content: string | Buffer, options: InputOptions = {}) {
  const inputs = await readInputs(undefined, { ...options, file: await tempFile(name, content) });
  return inputs.map(({ value }) => value);
}

describe('JSON', () => {
  it('keeps every digit of a large integer, and leaves digits in text alone', () => {
    const text = String.raw`{"id":9007199254740993,"ok":9007199254740991,"f":0.1234567890123456,"s":"\\\" 9007199254740993\\","n":[-9007199254740993]}`;
    expect(parseJson(text, 'x')).toEqual({
      id: 9007199254740993n,
      ok: 9007199254740991,
      f: 0.1234567890123456,
      s: '\\" 9007199254740993\\',
      n: [-9007199254740993n],
    });
  });

  it('reads back what it prints', async () => {
    const leaf = fc.oneof(fc.string({ unit: 'binary' }), fc.integer(), fc.bigInt(2n ** 53n, 2n ** 200n));
    await fc.assert(
      fc.property(fc.dictionary(fc.string(), fc.array(leaf), { noNullPrototype: true }), (value) => {
        expect(parseJson(toJson(value), 'x')).toEqual(value);
      }),
      { seed: 1 },
    );
  });
});

describe('an input file', () => {
  it.each([
    ['in.json', '{\n  "a": 1\n}\n', [{ a: 1 }]],
    ['in.txt', '{"a":1}\n{"a":2}', [{ a: 1 }, { a: 2 }]],
    ['in.jsonl', '\uFEFF{"a":1}\r\n\r\n  \r\n{"a":2}\r\n', [{ a: 1 }, { a: 2 }]],
    ['in.jsonl', '[1,2]\n', [[1, 2]]],
    ['in.jsonl', '1\r2\r', [1, 2]],
    ['in.jsonl', '{\n"id": 9007199254740993.0\n}', [{ id: 9007199254740993n }]],
  ])('is read as %s with %j', async (name, content, values) => {
    expect(await valuesOf(name, content)).toEqual(values);
  });

  it('that holds an array must say whether it is one input or many', async () => {
    await expect(valuesOf('in.json', '[1,2]')).rejects.toThrow(/--each.*--whole/);
    expect(await valuesOf('in.json', '[1,2]', { each: true })).toEqual([1, 2]);
    expect(await valuesOf('in.json', '[1,2]', { whole: true })).toEqual([[1, 2]]);
  });

  it.each([
    ['in.jsonl', '{"a":1}\n\n{"a":}\n{"a":3}', /line 3, is not valid JSON/],
    ['in.jsonl', '{"a":1\n{"a":2}', /line 1, is not valid JSON/],
    ['in.json', '{\n"a": 1,\n"b": nope,\n"c": 3\n}', /line 3, is not valid JSON/],
    ['in.json', '{\n"a": 1\n"b": 2\n}', /line 3, is not valid JSON/],
    ['in.json', '{\n"a": 1,\n"b": 2\n', /line 3, is not valid JSON/],
    ['in.json', ' \n', /is empty/],
    ['in.json', Buffer.from('"café"', 'latin1'), /Save it as UTF-8/],
  ])('is refused as %s with %j', async (name, content, message) => {
    await expect(valuesOf(name, content)).rejects.toThrow(message);
  });
});

describe('times and durations', () => {
  it('are read where they have one meaning', () => {
    expect(time('2027-01-31T09:00+02:00')).toEqual(new Date('2027-01-31T07:00Z'));
    expect(pastTime('2027-01-31')).toEqual(new Date('2027-01-31T00:00Z'));
    expect(duration('1h 30m')).toBe(5_400_000);
  });

  it.each(['01/02/2027', '2027-02-30', '2027-01-31T09:00', '30'])('refuse %s', (text) => {
    expect(() => pastTime(text)).toThrow(/Give a time/);
  });
});
