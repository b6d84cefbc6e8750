import { DefinitionError, InvalidArgumentError, LimitExceededError } from '../values/errors.js';

/** Runs checks on a declaration, and reports a bad value as a `DefinitionError` that says where it is. */
export function declaring<T>(place: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof InvalidArgumentError || error instanceof LimitExceededError)) throw error;
    throw new DefinitionError(`${place}: ${error.message}`, { cause: error });
  }
}

/** Drops the fields that are `undefined`, so that spreading the rest overrides only what was given. */
export function given<T extends object>(fields: T): { [K in keyof T]?: Exclude<T[K], undefined> } {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as { [K in keyof T]?: Exclude<T[K], undefined> };
}

/** Reads an option that may be left out. */
export function ifGiven<T, R>(value: T | undefined, read: (value: T) => R): R | undefined {
  return value === undefined ? undefined : read(value);
}

/** What a decorator attached to this very object, and not to one that it inherits from. */
export function ownAttachment(holder: unknown, key: symbol): unknown {
  return Object.getOwnPropertyDescriptor(Object(holder), key)?.value;
}
