import { formatPath } from '../../values/text.js';
import { alternatives, choicesOf, propertyOf, type JsonSchema, type Subschema } from '../json-schema.js';

export type Path = readonly (string | number)[];
type Fields = Record<string | number, unknown>;

/** As in source, but the same for every element of a list: `rows[].note`. */
export function fieldName(path: Path): string {
  return path.length === 0 ? '(the whole input)' : formatPath(path).replace(/\[\d+]/g, '[]');
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((key, index) => key === path[index]);
}

/** A copy with one field replaced. */
export function withField(value: unknown, [key, ...rest]: Path, replacement: unknown): unknown {
  if (key === undefined) return replacement;
  const field = withField((value as Fields)[key], rest, replacement);
  return Array.isArray(value) ? value.with(key as number, field) : { ...(value as Fields), [key]: field };
}

/** The fields of a value that parsing did not keep. */
export function absentFields(value: unknown, parsed: unknown, path: Path = [], found: Path[] = []): Path[] {
  if (value === parsed || !isContainer(value)) return found;
  for (const [key, field] of entriesOf(value)) {
    if (!isContainer(parsed) || !(key in parsed)) found.push([...path, key]);
    else if (isContainer(field)) absentFields(field, parsed[key], [...path, key], found);
  }
  return found;
}

/** Finds the fields that a JSON Schema has no word of. It needs no successful parse. */
export class DeclaredFields {
  readonly #shapes = new Map<Subschema, JsonSchema[]>();

  constructor(private readonly root: JsonSchema) {}

  undeclared(
    value: unknown,
    schemas: readonly Subschema[] = [this.root],
    path: Path = [],
    found: Path[] = [],
  ): Path[] {
    if (!isContainer(value)) return found;
    const shapes = schemas
      .flatMap((schema) => this.#shapesOf(schema))
      .filter((shape) => mayDescribe(shape, value));
    if (shapes.length === 0) return found;
    for (const [key, field] of entriesOf(value)) {
      const declared = shapes
        .map((shape) => schemaOfField(shape, key))
        .filter((schema) => schema !== undefined);
      if (declared.length === 0) found.push([...path, key]);
      else if (isContainer(field)) this.undeclared(field, declared, [...path, key], found);
    }
    return found;
  }

  #shapesOf(schema: Subschema): JsonSchema[] {
    if (!this.#shapes.has(schema)) this.#shapes.set(schema, alternatives(schema, this.root));
    return this.#shapes.get(schema)!;
  }
}

function mayDescribe(shape: JsonSchema, value: Fields): boolean {
  if (shape.type !== undefined && shape.type !== (Array.isArray(value) ? 'array' : 'object')) return false;
  // A tag picks one member of a union.
  return Object.entries(shape.properties ?? {}).every(([key, property]) => {
    const choices = typeof property === 'object' ? choicesOf(property) : undefined;
    return !choices || value[key] == null || choices.includes(value[key]);
  });
}

function schemaOfField(shape: JsonSchema, key: string | number): Subschema | undefined {
  if (typeof key === 'number') return shape.prefixItems?.[key] ?? shape.items ?? true;
  const isOpen = !shape.properties || 'patternProperties' in shape;
  return propertyOf(shape, key) ?? (shape.additionalProperties || (isOpen ? true : undefined));
}

function isContainer(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !(value instanceof Date);
}

function entriesOf(value: Fields): Iterable<[string | number, unknown]> {
  return Array.isArray(value)
    ? value.entries()
    : Object.entries(value).filter(([, field]) => field !== undefined);
}
