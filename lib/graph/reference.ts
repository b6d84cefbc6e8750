import { DefinitionError, InvalidArgumentError } from '../values/errors.js';
import { LIMITS } from '../values/limits.js';
import { isPlainKey } from '../values/payload-tags.js';
import { whyNotData } from '../values/payload-writer.js';
import { encode } from '../values/payload.js';
import { isStorableText, show } from '../values/text.js';
import type { Expression } from './definition.js';

/** Any reference that gives a `T`. Its property exists for the compiler only. */
export interface RefTo<T> {
  readonly '~value': T;
}

/** Any reference that gives a `T` even if the nodes behind it failed, and so read as `null`. */
export interface RefAfterFailureTo<T> {
  readonly '~valueAfterFailure': T;
}

export type Field<T, K> = T extends null | undefined
  ? null
  : K extends keyof T
    ? T[K]
    : unknown extends T
      ? T
      : undefined;

/**
 * Stands for a value that a run will have. Using it as an input makes the edge.
 *
 * @example
 * w.step('mail', Mail, { to: w.input.get('email'), receipt: payment.optional() });
 */
export interface Ref<T, AfterFailure = unknown> extends RefTo<T>, RefAfterFailureTo<AfterFailure> {
  /** One field of the value. On `null` it gives `null`. */
  get<V, F, K extends keyof NonNullable<V> & (string | number)>(
    // Read from `this`, because `keyof T` would stop a Ref<Dog> from being a Ref<Animal>.
    this: RefTo<V> & RefAfterFailureTo<F>,
    key: K,
  ): Ref<Field<V, K>, Field<F, K>>;
  /** Gives `null` where the node was skipped, in place of skipping the reader too. */
  optional(): Ref<T | null, AfterFailure | null>;
}

/** A reference to a node's whole output. Only such a one can be a workflow's result. */
export interface NodeRef<T> extends Ref<T, T | null> {
  readonly '~node': 'A result must be a node: return what w.step, w.forEach, w.child or w.waitFor gave';
}

export type AnyRef = RefTo<unknown> & RefAfterFailureTo<unknown>;
export type Values<R extends readonly AnyRef[]> = { -readonly [K in keyof R]: R[K]['~value'] };
export type ValuesAfterFailure<R extends readonly AnyRef[]> = {
  -readonly [K in keyof R]: R[K]['~valueAfterFailure'];
};

/** Where a reference may be used: in one workflow, or in the `input` function of one forEach. */
export interface Scope {
  /** Why a use elsewhere is wrong. */
  readonly misuse: string;
}

/** An expression, and the scopes of the references in it. */
export interface Binding {
  readonly expression: Expression;
  readonly scopes: readonly Scope[];
}

const BINDING: unique symbol = Symbol.for('nestjs-cyclone.binding');

class Reference {
  readonly [BINDING]: Binding & { readonly owner: Reference };

  constructor(binding: Binding) {
    this[BINDING] = { ...binding, owner: this };
  }

  get(key: string | number): Reference {
    if (typeof key === 'string' ? !isStorableText(key) : !Number.isSafeInteger(key) || key < 0) {
      throw new DefinitionError(`get needs a field's name or an array's index, but got ${show(key)}.`);
    }
    const { expression, scopes } = this[BINDING];
    return new Reference({ expression: { op: 'get', of: expression, key: key === 0 ? 0 : key }, scopes });
  }

  optional(): Reference {
    const { expression, scopes } = this[BINDING];
    return new Reference({ expression: { op: 'optional', of: expression }, scopes });
  }

  [Symbol.toPrimitive](): never {
    throw new DefinitionError(
      'A reference has no value while define runs. Pass it to a step, and compute there.',
    );
  }
}

/** The caller says what type of reference it is: the types exist for the compiler only. */
export function reference<R extends AnyRef>(binding: Binding): R {
  return new Reference(binding) as unknown as R;
}

/**
 * Joins references into a tuple.
 *
 * @example
 * w.step('merge', Merge, join(left, right));
 */
export function join<R extends readonly AnyRef[]>(...refs: R): Ref<Values<R>, ValuesAfterFailure<R>> {
  return combine('join', refs);
}

/**
 * Gathers references into an array.
 *
 * @example
 * w.step('sum', Sum, fromAll(regions.map((region) => w.step(region, Count, region))));
 */
export function fromAll<R extends AnyRef>(refs: readonly R[]): Ref<R['~value'][], R['~valueAfterFailure'][]> {
  if (!Array.isArray(refs))
    throw new DefinitionError(`fromAll needs an array of references, but got ${show(refs)}.`);
  return combine('fromAll', refs);
}

/**
 * The first of the references that was not skipped.
 *
 * @example
 * w.step('notify', Notify, oneOf(parcel, refusal));
 */
export function oneOf<R extends readonly AnyRef[]>(
  ...refs: R
): Ref<R[number]['~value'], R[number]['~valueAfterFailure']> {
  if (refs.length === 0) throw new DefinitionError('oneOf needs at least one reference.');
  return combine('oneOf', refs);
}

/** A value's binding, if the value itself is a reference. */
export function bindingOf(value: unknown): Binding | undefined {
  const binding = (value as Partial<Reference> | null | undefined)?.[BINDING];
  if (binding && binding.owner !== value) {
    throw new InvalidArgumentError(
      "a reference cannot be spread. Name each field, as in { id: ref.get('id') }.",
    );
  }
  return binding;
}

/** Turns a literal, a reference, or objects and arrays of these into one expression. */
export function bind(value: unknown, label: string): Binding {
  return bindReferences(value, label, []) ?? literal(value, label);
}

/** Gives nothing for a value that holds no reference, so that it becomes one literal. */
function bindReferences(value: unknown, label: string, ancestors: readonly object[]): Binding | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const binding = bindingOf(value);
  if (binding) return binding;
  const isArray = Array.isArray(value);
  // What cannot be stored is left for `encode` to refuse.
  if (ancestors.includes(value) || ancestors.length >= LIMITS.nesting) return undefined;
  if (!isArray && whyNotData(value)) return undefined;

  const entries = isArray
    ? [...value.entries()]
    : Object.entries(value).filter(([, field]) => field !== undefined);
  const lineage = [...ancestors, value];
  const found = entries.map(([key, field]) => bindReferences(field, `${label}.${key}`, lineage));
  if (!found.some(Boolean)) return undefined;

  const members = entries.map(([key, field], index) => ({
    key: checkField(String(key)),
    ...(found[index] ?? literal(field, `${label}.${key}`)),
  }));
  const expression: Expression = isArray
    ? { op: 'array', of: members.map((member) => member.expression) }
    : { op: 'object', fields: members.map((member) => [member.key, member.expression]) };
  return { expression, scopes: scopesOf(members) };
}

function combine<R extends AnyRef>(op: 'join' | 'fromAll' | 'oneOf', operands: readonly unknown[]): R {
  const members = Array.from(operands, (operand) => bind(operand, `an argument of ${op}`));
  return reference({
    expression: { op, of: members.map((member) => member.expression) },
    scopes: scopesOf(members),
  });
}

function literal(value: unknown, label: string): Binding {
  return { expression: { op: 'literal', value: encode(value, label) }, scopes: [] };
}

function scopesOf(members: readonly Binding[]): Scope[] {
  return [...new Set(members.flatMap((member) => member.scopes))];
}

/** A run writes such an object by joining encoded texts, which leaves no room to tag a key. */
function checkField(key: string): string {
  if (isPlainKey(key)) return key;
  throw new InvalidArgumentError(
    `an object that holds references cannot have the key ${show(key)}. Rename it.`,
  );
}
