import { isDeepStrictEqual } from 'node:util';
import { alternatives, choicesOf, propertyOf, type JsonSchema, type Subschema } from '../json-schema.js';

export interface SchemaChange {
  readonly severity: 'danger' | 'warning';
  readonly message: string;
}

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties'];
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'];
const RULES = ['pattern', 'format', 'multipleOf', 'uniqueItems', 'propertyNames', 'not'];

const danger = (message: string): SchemaChange => ({ severity: 'danger', message });
const nameOf = (path: string): string => path || 'the value';
const fieldOf = (path: string, key: string): string => (path ? `${path}.${key}` : key);

/** How a value that was written under one schema can fail, or lose a field, when it is read under another. */
export function schemaChanges(written: JsonSchema, read: JsonSchema): SchemaChange[] {
  return new Comparison(written, read, true).of(written, read, '');
}

/** Whether a reader of one schema finds what it expects in every value of another. It ignores further fields. */
export function satisfies(written: JsonSchema, read: JsonSchema): boolean {
  return new Comparison(written, read, false)
    .of(written, read, '')
    .every(({ severity }) => severity !== 'danger');
}

class Comparison {
  /** The pairs on the way down, so that a recursive schema ends. */
  readonly #open: (readonly [Subschema, Subschema])[] = [];

  constructor(
    private readonly writtenRoot: JsonSchema,
    private readonly readRoot: JsonSchema,
    private readonly mindsLoss: boolean,
  ) {}

  /** Each shape that could be written is held against the shape that reads it best. */
  of(written: Subschema, read: Subschema, path: string): SchemaChange[] {
    if (this.#open.some(([a, b]) => a === written && b === read)) return [];
    this.#open.push([written, read]);
    const readers = alternatives(read, this.readRoot);
    const changes = alternatives(written, this.writtenRoot)
      .flatMap((shape) => choicesOf(shape)?.map((choice) => ({ ...shape, const: choice })) ?? [shape])
      .flatMap((shape) => {
        const fits = readers
          .filter((reader) => hasTypeFor(reader, shape))
          .map((reader) => this.#ofShapes(shape, reader, path));
        const types = [...new Set(readers.map(typeOf))].join(' or ') || 'nothing';
        return (
          fits.toSorted(bySeverity)[0] ?? [
            danger(`${nameOf(path)} changed type from ${typeOf(shape)} to ${types}`),
          ]
        );
      });
    this.#open.pop();
    return [...new Map(changes.map((change) => [change.message, change])).values()];
  }

  #ofShapes(written: JsonSchema, read: JsonSchema, path: string): SchemaChange[] {
    const changes = tightened(written, read).map((what) => danger(`${nameOf(path)} ${what}`));
    if (read.type === 'object') changes.push(...this.#ofFields(written, read, path));
    if (read.type !== 'array') return changes;
    const at = ({ prefixItems, items = true }: JsonSchema, index: number): Subschema =>
      prefixItems?.[index] ?? items;
    const fixed = Math.max(written.prefixItems?.length ?? 0, read.prefixItems?.length ?? 0);
    for (let index = 0; index <= fixed; index++) {
      changes.push(...this.of(at(written, index), at(read, index), `${path}[${index < fixed ? index : ''}]`));
    }
    return changes;
  }

  #ofFields(written: JsonSchema, read: JsonSchema, path: string): SchemaChange[] {
    const before = Object.keys(written.properties ?? {});
    const added = Object.keys(read.properties ?? {}).filter((key) => !before.includes(key));
    const changes = (read.required ?? [])
      .filter((key) => !written.required?.includes(key))
      .map((key) =>
        danger(
          `${fieldOf(path, key)} is ${before.includes(key) ? 'now required' : 'new and has no default'}`,
        ),
      );
    for (const key of before) {
      const field = fieldOf(path, key);
      const reader =
        propertyOf(read, key) ?? (read.properties ? undefined : (read.additionalProperties ?? true));
      if (reader !== undefined) changes.push(...this.of(propertyOf(written, key)!, reader, field));
      else if (!this.mindsLoss) continue;
      else if (added.length > 0)
        changes.push(danger(`${field} is gone and ${added.join(', ')} is new, which looks like a rename`));
      else if (written.required?.includes(key)) changes.push(danger(`${field} was required and is gone`));
      else if (read.additionalProperties === false)
        changes.push(danger(`${field} is gone, and unknown fields are refused`));
      else
        changes.push({
          severity: 'warning',
          message: `${field} is gone, so stored values of it are ignored`,
        });
    }
    if (written.additionalProperties) {
      changes.push(
        ...this.of(written.additionalProperties, read.additionalProperties ?? true, fieldOf(path, '*')),
      );
    } else if (written.additionalProperties === undefined && read.additionalProperties === false) {
      changes.push({ severity: 'warning', message: `${nameOf(path)} now refuses unknown fields` });
    }
    return changes;
  }
}

function tightened(written: JsonSchema, read: JsonSchema): string[] {
  const choices = choicesOf(read);
  if (choices && !('const' in written)) return ['now allows only listed values'];
  if (choices?.some((choice) => isDeepStrictEqual(choice, written.const)) === false) {
    return [`no longer allows ${JSON.stringify(written.const)}`];
  }
  const bound = (shape: JsonSchema, keyword: string, none: number): number =>
    (shape[keyword] as number | undefined) ?? none;
  return [
    ...LOWER_BOUNDS.filter((keyword) => bound(read, keyword, -Infinity) > bound(written, keyword, -Infinity)),
    ...UPPER_BOUNDS.filter((keyword) => bound(read, keyword, Infinity) < bound(written, keyword, Infinity)),
    ...RULES.filter(
      (keyword) => read[keyword] && !isDeepStrictEqual(read[keyword], written[keyword] ?? assumed(keyword)),
    ),
  ].map((keyword) => `has a new or stricter ${keyword}`);
}

/** What holds even where a schema does not say so. */
function assumed(keyword: string): JsonSchema | undefined {
  return keyword === 'propertyNames' ? { type: 'string' } : undefined;
}

function typeOf(shape: JsonSchema): string {
  const [choice] = choicesOf(shape) ?? [];
  if (shape.type !== undefined || choice === undefined) return String(shape.type ?? 'anything');
  return choice === null ? 'null' : typeof choice;
}

function hasTypeFor(reader: JsonSchema, written: JsonSchema): boolean {
  const type = typeOf(written);
  return (
    reader.type === undefined || reader.type === type || (reader.type === 'number' && type === 'integer')
  );
}

function bySeverity(a: readonly SchemaChange[], b: readonly SchemaChange[]): number {
  const dangers = (changes: readonly SchemaChange[]): number =>
    changes.filter(({ severity }) => severity === 'danger').length;
  return dangers(a) - dangers(b) || a.length - b.length;
}
