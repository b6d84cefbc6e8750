import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { SharedRead } from '../../src/dashboard/api/shared-read.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function counting(cost: number) {
  const state = { reads: 0, fails: false };
  const shared = new SharedRead(async () => {
    const read = ++state.reads;
    await new Promise((resolve) => setTimeout(resolve, cost));
    if (state.fails) throw new Error('Away');
    return read;
  });
  const get = async () => (await Promise.all([shared.get(), vi.advanceTimersByTimeAsync(cost)]))[0].value;
  return { state, shared, get };
}

describe('a shared read', () => {
  it('takes about 1% of the time, however many pages ask', async () => {
    const { state, shared } = counting(300);
    for (let second = 0; second < 300; second++) {
      for (let page = 0; page < 10; page++) void shared.get();
      await vi.advanceTimersByTimeAsync(1000);
    }
    expect(state.reads).toBe(10);
  });

  it('gives the last answer while a slow read is repeated, but does not hide its failure', async () => {
    const { state, get } = counting(300);
    await get();
    await vi.advanceTimersByTimeAsync(31_000);
    state.fails = true;
    expect(await get()).toBe(1);
    await expect(get()).rejects.toThrow('Away');
  });

  it('does not keep an answer that was being read during a change', async () => {
    const { shared, get } = counting(10);
    const during = get();
    shared.forget();
    await during;
    expect(await get()).toBe(2);
  });
});
