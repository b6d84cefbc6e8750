import { inspect } from 'node:util';
import { toStorableText } from './text.js';

/** What is kept of a thrown value. */
export interface StoredError {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  readonly stack?: string;
  readonly cause?: StoredError;
}

const MAX_LENGTH = { name: 200, message: 4000, stack: 8000 };
const MAX_CHAIN = 5;

/** Describes anything that can be thrown, in bounded text that jsonb accepts. Never throws. */
export function toStoredError(thrown: unknown): StoredError {
  return describe(thrown, []);
}

function describe(thrown: unknown, effects: readonly unknown[]): StoredError {
  const chain = [...effects, thrown];
  const code = textOf(read(thrown, 'code'), MAX_LENGTH.name);
  const stack = textOf(read(thrown, 'stack'), MAX_LENGTH.stack);
  // An AggregateError, such as a refused connection's, says what happened only in its members.
  const cause = read(thrown, 'cause') ?? read(read(thrown, 'errors'), '0');
  const followsCause = cause !== undefined && chain.length < MAX_CHAIN && !chain.includes(cause);
  return {
    name: textOf(read(thrown, 'name'), MAX_LENGTH.name) ?? 'Error',
    message: toStorableText(messageOf(thrown), MAX_LENGTH.message),
    ...(code !== undefined && { code }),
    ...(stack !== undefined && { stack }),
    ...(followsCause && { cause: describe(cause, chain) }),
  };
}

function messageOf(thrown: unknown): string {
  if (typeof thrown === 'string') return thrown;
  const message = read(thrown, 'message');
  if (typeof message === 'string') return message;
  try {
    // Shallow, because a thrown response holds its request's headers further down.
    return inspect(Error.isError(thrown) ? message : thrown, {
      depth: 0,
      breakLength: Infinity,
      maxArrayLength: 10,
      maxStringLength: 200,
    });
  } catch {
    return 'A value was thrown that cannot be described.';
  }
}

/** A getter or a proxy may throw. */
function read(holder: unknown, key: string): unknown {
  if (typeof holder !== 'object' || holder === null) return undefined;
  try {
    return Reflect.get(holder, key);
  } catch {
    return undefined;
  }
}

function textOf(value: unknown, maxLength: number): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  return toStorableText(String(value), maxLength);
}
