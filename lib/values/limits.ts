import { InvalidArgumentError, LimitExceededError } from './errors.js';
import { isStorableText, show } from './text.js';

export const LIMITS = {
  payloadBytes: 16 * 1024 * 1024,
  nesting: 200,
  nameLength: 200,
  keyBytes: 1000,
  graphNodes: 2000,
  forEachItems: 1_000_000,
} as const;

const MAX_INT32 = 2 ** 31 - 1;
const CONTROL_CHARACTER = /\p{Cc}/u;

/** Checks the name of a step, workflow, node, queue, signal or schedule. */
export function checkName(value: unknown, label: string): string {
  const name = checkText(value, label);
  if (name.length > LIMITS.nameLength) {
    throw new LimitExceededError(
      `${label} has ${name.length} characters, over the limit of ${LIMITS.nameLength} for a name. Shorten it.`,
    );
  }
  if (CONTROL_CHARACTER.test(name)) {
    throw new InvalidArgumentError(`${label} holds a control character, such as a line break. Remove it.`);
  }
  return name;
}

/** Checks a unique, idempotency, debounce or sequence key. */
export function checkKey(value: unknown, label: string): string {
  const key = checkText(value, label);
  const bytes = Buffer.byteLength(key);
  if (bytes > LIMITS.keyBytes) {
    throw new LimitExceededError(
      `${label} has ${bytes} bytes, over the limit of ${LIMITS.keyBytes} for a key. Use a hash of it.`,
    );
  }
  return key;
}

export function checkPriority(value: unknown): number {
  return checkCount(value, 'priority', -MAX_INT32 - 1);
}

/** Checks a whole number that an `integer` column can hold. */
export function checkCount(value: unknown, label: string, min: number = 1): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= MAX_INT32) {
    return value === 0 ? 0 : value; // never -0, which hashes differently
  }
  throw new InvalidArgumentError(
    `${label} must be a whole number from ${min} to ${MAX_INT32}, but is ${show(value)}.`,
  );
}

export function checkChoice<const T>(value: unknown, choices: readonly T[], label: string): T {
  const choice = choices.find((candidate) => candidate === value);
  if (choice !== undefined) return choice;
  throw new InvalidArgumentError(
    `${label} must be one of ${choices.map(show).join(', ')}, but is ${show(value)}.`,
  );
}

export function checkFlag(value: unknown, label: string): boolean {
  return checkChoice(value, [true, false], label);
}

/** Refuses a misspelt option, which would otherwise be ignored in silence. */
export function checkOptions(options: object, known: readonly string[], label: string): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new InvalidArgumentError(`${label}: expected an object of options, but got ${show(options)}.`);
  }
  for (const key of Object.keys(options)) {
    if (!known.includes(key)) {
      throw new InvalidArgumentError(
        `${label}: unknown option ${show(key)}. The options are ${known.join(', ')}.`,
      );
    }
  }
}

function checkText(value: unknown, label: string): string {
  if (typeof value !== 'string' || value === '') {
    throw new InvalidArgumentError(`${label} must be a non-empty string, but is ${show(value)}.`);
  }
  if (!isStorableText(value)) {
    throw new InvalidArgumentError(
      `${label} holds NUL or half of a surrogate pair, which PostgreSQL cannot store. Remove or encode it.`,
    );
  }
  return value;
}
