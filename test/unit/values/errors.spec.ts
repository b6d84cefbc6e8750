import * as fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import * as errors from '../../../lib/values/errors.js';
import { RetryAfterError } from '../../../lib/values/retry-after.error.js';
import { toStoredError } from '../../../lib/values/stored-error.js';
import { isStorableText } from '../../../lib/values/text.js';

describe('errors', () => {
  it('are recognised by a second copy of their class, and by no other class', async () => {
    vi.resetModules();
    const twins = await import('../../../lib/values/errors.js');
    expect(twins.CycloneError).not.toBe(errors.CycloneError);
    for (const [name, twin] of Object.entries(twins)) {
      const error: unknown = Object.create(twin.prototype);
      const matches = Object.entries(errors).filter(([, own]) => error instanceof own);
      const expected = ['CycloneError', name, ...(name === 'ValidationError' ? ['PayloadError'] : [])];
      expect(new Set(matches.map(([match]) => match))).toEqual(new Set(expected));
    }
  });

  it("let a user's subclass match only its own instances", () => {
    class CardDeclined extends errors.NonRetryableError {}
    expect(new CardDeclined()).toBeInstanceOf(errors.NonRetryableError);
    expect(new CardDeclined()).toBeInstanceOf(CardDeclined);
    expect(new CardDeclined()).toMatchObject({ name: 'CardDeclined', code: 'NON_RETRYABLE' });
    for (const other of [new errors.NonRetryableError(), null, 'text', Object.create(null)]) {
      expect(other instanceof CardDeclined).toBe(false);
    }
  });

  it('carry their details', () => {
    expect(new RetryAfterError('2s')).toMatchObject({ code: 'RETRY_AFTER', delay: 2000 });
    expect(
      new errors.RunFailedError('7', { name: 'Error', message: 'no stock', nodeId: 'reserve' }).message,
    ).toBe('Run 7 failed at node "reserve": no stock');
  });
});

describe('a stored error', () => {
  it('keeps the name, code, stack and causes', () => {
    const cause = new AggregateError([Object.assign(new Error('refused'), { code: 'ECONNREFUSED' })]);
    expect(toStoredError(new TypeError('fetch failed', { cause }))).toMatchObject({
      name: 'TypeError',
      stack: expect.stringContaining('errors.spec'),
      cause: { name: 'AggregateError', cause: { message: 'refused', code: 'ECONNREFUSED' } },
    });
  });

  it.each(['\0' + '😀'.repeat(50_000), '😀'.repeat(50_000)])(
    'is bounded and storable, wherever the cut falls (%#)',
    (huge) => {
      const { message, stack = '' } = toStoredError(new Error(huge));
      expect(message.length + stack.length).toBeLessThanOrEqual(12_000);
      expect(isStorableText(message) && isStorableText(stack)).toBe(true);
    },
  );

  it('ends a circular or endless chain of causes', () => {
    const loop = new Error('loop');
    loop.cause = loop;
    expect(toStoredError(loop).cause).toBeUndefined();
    const endless = (): object => ({
      message: 'again',
      get cause() {
        return endless();
      },
    });
    expect(JSON.stringify(toStoredError(endless())).match(/again/g)).toHaveLength(5);
  });

  it('leaves out the depths of a thrown object', () => {
    expect(toStoredError({ status: 401, headers: { authorization: 'secret' } }).message).toBe(
      '{ status: 401, headers: [Object] }',
    );
  });

  it('can be made of anything', async () => {
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    expect(toStoredError(proxy).name).toBe('Error');
    await fc.assert(
      fc.property(fc.anything({ withBigInt: true, withMap: true, withNullPrototype: true }), (thrown) =>
        isStorableText(toStoredError(thrown).message),
      ),
      { seed: 7 },
    );
  });
});
