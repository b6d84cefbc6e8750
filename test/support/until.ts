import { setTimeout as pause } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

export interface UntilOptions {
  /** Milliseconds. It only turns a hang into a failure, so it is long. */
  timeout?: number;
  /** What is awaited, to complete "Gave up waiting for …". */
  message?: string;
}

/** Asks again until the condition gives a truthy value, and returns that value. */
export async function until<T>(
  condition: () => T | Promise<T>,
  { timeout = 30_000, message = String(condition) }: UntilOptions = {},
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeout;
  for (let delay = 2; ; delay = Math.min(delay * 2, 25)) {
    const value = await condition();
    if (value) return value as Truthy<T>;
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${message} after ${timeout} ms`);
    await pause(delay);
  }
}

export interface Gate {
  open: () => void;
  opened: Promise<void>;
}

/** Holds a handler at `await opened` until the test calls `open()`. */
export function gate(): Gate {
  const { promise: opened, resolve: open } = Promise.withResolvers<void>();
  return { open, opened };
}
