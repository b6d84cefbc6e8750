import { createHash } from 'node:crypto';
import { nameOfKind } from '../graph/kind.js';
import type { StepSettings } from '../graph/step-settings.js';
import { MAX_KEY_BYTES } from '../store/admission/budgets.js';
import type { GateRule } from '../store/admission/claim-limited.js';
import type { Json } from '../values/payload.js';

export const BUDGET_TYPES = ['concurrency', 'rateLimit'] as const;

type Limits = Pick<StepSettings, (typeof BUDGET_TYPES)[number]>;

export interface Budget extends GateRule {
  readonly limit: number;
  /** For a rate limit, its window in milliseconds. */
  readonly per?: number;
}

export interface Budgets {
  readonly concurrency?: Budget;
  readonly rateLimit?: Budget;
}

export function isLimited({ concurrency, rateLimit }: Limits): boolean {
  return concurrency !== undefined || rateLimit !== undefined;
}

/** A name holds no line break, so no key can reach into another name's gates. */
export function budgetsOf(kind: string, limits: Limits): Budgets {
  const budget = (type: keyof Limits): Budget | undefined => {
    const options = limits[type];
    return options && { ...options, prefix: `${type}:${options.name ?? nameOfKind(kind)}\n` };
  };
  return { concurrency: budget('concurrency'), rateLimit: budget('rateLimit') };
}

/** The gate that a claim will work out for this input, or undefined where only PostgreSQL knows the value's text. */
export function gateFor({ prefix, key }: Budget, input: Json): string | undefined {
  if (key === undefined) return prefix;
  let value: unknown = JSON.parse(input);
  for (const field of key.split('.')) {
    const hasField = typeof value === 'object' && value !== null && Object.hasOwn(value, field);
    value = hasField ? (value as Record<string, unknown>)[field] : null;
  }
  if (value === null) return prefix;
  if (Number.isSafeInteger(value)) return `${prefix}${value as number}`;
  if (typeof value !== 'string') return undefined;
  return (
    prefix +
    (Buffer.byteLength(value) > MAX_KEY_BYTES ? createHash('sha256').update(value).digest('hex') : value)
  );
}
