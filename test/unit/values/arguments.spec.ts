import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { toMilliseconds } from '../../../lib/values/duration.js';
import { InvalidArgumentError, LimitExceededError, ValidationError } from '../../../lib/values/errors.js';
import { checkCount, checkKey, checkName, checkOptions, checkPriority } from '../../../lib/values/limits.js';
import { parseWith } from '../../../lib/values/schema.js';

describe('durations', () => {
  it.each([
    [0, 0],
    [0.2, 1],
    ['250ms', 250],
    ['30s', 30_000],
    ['2 hours', 7_200_000],
    ['1.5h', 5_400_000],
    ['1.1s', 1100],
    ['1h 30m', 5_400_000],
    ['1h30m', 5_400_000],
    ['1 hour and 30 minutes', 5_400_000],
    [' 14D ', 1_209_600_000],
    ['90d', 7_776_000_000],
  ])('reads %j', (written, milliseconds) => {
    expect(toMilliseconds(written, 'delay')).toBe(milliseconds);
  });

  it.each([
    -1,
    NaN,
    Infinity,
    '',
    '30',
    '-5s',
    '1 month',
    '1mo',
    '1h 30',
    '1,5h',
    'soon',
    '101y',
    null,
    undefined,
  ])('refuses %j', (written) => {
    expect(() => toMilliseconds(written, 'delay')).toThrow(InvalidArgumentError);
    expect(() => toMilliseconds(written, 'delay')).toThrow(/^delay must/);
  });
});

describe('names, keys and counts', () => {
  it.each(['', 'a\0', '\ud83d', 5, undefined])('refuses %j as a name or a key', (value) => {
    expect(() => checkName(value, 'name')).toThrow(InvalidArgumentError);
    expect(() => checkKey(value, 'key')).toThrow(InvalidArgumentError);
  });

  it('allows a line break in a key, but not in a name', () => {
    expect(checkKey('a\nb', 'key')).toBe('a\nb');
    expect(() => checkName('a\nb', 'name')).toThrow(/control character/);
  });

  it('limits names in characters and keys in bytes', () => {
    expect(checkName('é'.repeat(200), 'name')).toHaveLength(200);
    expect(checkKey('é'.repeat(500), 'key')).toHaveLength(500);
    expect(() => checkName('a'.repeat(201), 'name')).toThrow(LimitExceededError);
    expect(() => checkKey('é'.repeat(501), 'key')).toThrow(LimitExceededError);
  });

  it('keeps numbers within 32 bits', () => {
    expect(checkPriority(-(2 ** 31))).toBe(-(2 ** 31));
    expect(checkCount(0, 'count', 0)).toBe(0);
    for (const bad of [2 ** 31, 1.5, '1', NaN])
      expect(() => checkPriority(bad)).toThrow(InvalidArgumentError);
    expect(() => checkCount(0, 'count')).toThrow(InvalidArgumentError);
  });

  it('refuses a misspelt option, listing the right ones', () => {
    expect(() => checkOptions({ dealy: 1 }, ['delay'], 'enqueue')).toThrow(/"dealy".*delay/);
  });
});

describe('schemas', () => {
  it('parse at once when they are synchronous', () => {
    expect(parseWith(z.object({ rows: z.number().default(5) }), {}, 'input')).toEqual({ rows: 5 });
  });

  it('name the fields that fail', () => {
    const attempt = () =>
      parseWith(z.object({ ids: z.array(z.string()), n: z.number() }), { ids: [1] }, 'input');
    expect(attempt).toThrow(/ids\[0\]: .*; n: /);
    expect(attempt).toThrow(expect.objectContaining({ code: 'VALIDATION', path: 'ids[0]' }));
  });

  it('give a promise when they are asynchronous', async () => {
    const schema = z.string().refine(async (text) => text === 'ok');
    await expect(parseWith(schema, 'ok', 'input')).resolves.toBe('ok');
    await expect(parseWith(schema, 'no', 'input')).rejects.toThrow(ValidationError);
  });
});
