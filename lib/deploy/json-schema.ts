import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';

/** The keywords that Cyclone reads. Others are kept as they are. */
export interface JsonSchema {
  readonly [keyword: string]: unknown;
  readonly $ref?: string;
  readonly type?: string | readonly string[];
  readonly const?: unknown;
  readonly enum?: readonly unknown[];
  readonly properties?: Readonly<Record<string, Subschema>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: Subschema;
  readonly items?: Subschema;
  readonly prefixItems?: readonly Subschema[];
  readonly anyOf?: readonly Subschema[];
  readonly oneOf?: readonly Subschema[];
  readonly allOf?: readonly Subschema[];
}

export type Subschema = JsonSchema | boolean;

/** Payloads may hold dates and bigints, which JSON Schema cannot express. Zod then needs leave to go on. */
const LENIENT: Readonly<Record<string, Record<string, unknown>>> = { zod: { unrepresentable: 'any' } };

/** Through Standard JSON Schema. Undefined where the library exports none, or cannot express this schema. */
export function jsonSchemaOf(
  schema: StandardSchemaV1 | undefined,
  side: 'input' | 'output',
): JsonSchema | undefined {
  if (!schema) return undefined;
  const { vendor, jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  try {
    return jsonSchema?.[side]({ target: 'draft-2020-12', libraryOptions: LENIENT[vendor!] });
  } catch {
    return undefined;
  }
}

/** The shapes that a schema allows, with references followed and unions spread out. `{}` allows anything. */
export function alternatives(
  schema: Subschema,
  root: JsonSchema,
  seen: readonly string[] = [],
): JsonSchema[] {
  if (typeof schema === 'boolean') return schema ? [{}] : [];
  const { $ref, anyOf, oneOf, allOf = [], ...own } = schema;
  const spread = (member: Subschema): JsonSchema[] => alternatives(member, root, seen);
  const parts = allOf.map(spread);
  const union = anyOf ?? oneOf;
  if (union) parts.push(union.flatMap(spread));
  if ($ref !== undefined)
    parts.push(seen.includes($ref) ? [] : alternatives(follow($ref, root), root, [...seen, $ref]));
  if (Array.isArray(own.type)) parts.push(own.type.map((type: string) => ({ type })));
  return parts.reduce(
    (shapes, part) => shapes.flatMap((shape) => part.map((more) => merge(shape, more))),
    [own],
  );
}

/** The values that a shape lists, if it allows no others. */
export function choicesOf(shape: JsonSchema): readonly unknown[] | undefined {
  return 'const' in shape ? [shape.const] : shape.enum;
}

export function propertyOf({ properties = {} }: JsonSchema, key: string): Subschema | undefined {
  return Object.hasOwn(properties, key) ? properties[key] : undefined;
}

function merge(shape: JsonSchema, more: JsonSchema): JsonSchema {
  if (!shape.properties || !more.properties) return { ...shape, ...more };
  const required = [...(shape.required ?? []), ...(more.required ?? [])];
  return { ...shape, ...more, properties: { ...shape.properties, ...more.properties }, required };
}

function follow(reference: string, root: JsonSchema): Subschema {
  const [origin, ...keys] = reference
    .split('/')
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  if (origin !== '#') return true;
  return (
    keys.reduce<JsonSchema | undefined>((schema, key) => schema?.[key] as JsonSchema | undefined, root) ??
    true
  );
}
