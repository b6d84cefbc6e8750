import type { Expression } from '../graph/definition.js';
import { referencedNodes, usesItem } from '../graph/expression.js';
import { PayloadError } from '../values/errors.js';
import { encode, type Json } from '../values/payload.js';
import type { Draft } from './draft.js';
import { Mark } from './run.js';

/** Whether a skip reaches this expression. It stops at `optional`, and at a `oneOf` that has another choice. */
export function isSkipped(draft: Draft, expression: Expression): boolean {
  switch (expression.op) {
    case 'node':
      return draft.mark(expression.node) === Mark.skipped;
    case 'get':
      return isSkipped(draft, expression.of);
    case 'object':
      return expression.fields.some(([, field]) => isSkipped(draft, field));
    case 'oneOf':
      return expression.of.every((choice) => isSkipped(draft, choice));
    case 'join':
    case 'fromAll':
    case 'array':
      return expression.of.some((member) => isSkipped(draft, member));
    default:
      return false;
  }
}

/** Builds an input. Encoded payloads compose as text, so only `get` has to decode anything. */
export function evaluate(draft: Draft, expression: Expression, item?: Json): Json {
  if (expression.op === 'node' || expression.op === 'input') return build(draft, expression, item);
  askForOutputs(draft, expression);
  return withinLimit(draft, build(draft, expression, item));
}

/** The decoded value, for a condition, a duration or a list. */
export function valueOf(draft: Draft, expression: Expression, item?: Json): unknown {
  if (expression.op !== 'get') return draft.decoded(build(draft, expression, item));
  const whole = valueOf(draft, expression.of, item);
  if (whole === null || whole === undefined) return null;
  const fields = Object(whole) as Record<string | number, unknown>;
  return Object.hasOwn(fields, expression.key) ? fields[expression.key] : undefined;
}

/** Replaces all that does not depend on the item with its value, once for a whole fan-out. */
export function bindShared(draft: Draft, expression: Expression): Expression {
  if (!usesItem(expression)) return { op: 'literal', value: evaluate(draft, expression) };
  switch (expression.op) {
    case 'get':
      return { ...expression, of: bindShared(draft, expression.of) };
    case 'optional':
      return isSkipped(draft, expression.of)
        ? { op: 'literal', value: 'null' }
        : bindShared(draft, expression.of);
    case 'object':
      return {
        op: 'object',
        fields: expression.fields.map(([key, field]) => [key, bindShared(draft, field)]),
      };
    case 'oneOf':
      return bindShared(draft, chosen(draft, expression.of));
    case 'join':
    case 'fromAll':
    case 'array':
      return { op: 'array', of: expression.of.map((member) => bindShared(draft, member)) };
    default:
      return expression;
  }
}

export function withinLimit(draft: Draft, json: Json): Json {
  if (Buffer.byteLength(json) <= draft.environment.maxPayloadBytes) return json;
  throw tooLarge(draft);
}

export function tooLarge(draft: Draft): PayloadError {
  const limit = draft.environment.maxPayloadBytes;
  return new PayloadError(
    `The value built from other nodes is over the payload limit of ${limit} bytes. ` +
      'Pass references to large data instead of the data, or raise maxPayloadBytes.',
    'input',
  );
}

function build(draft: Draft, expression: Expression, item: Json | undefined): Json {
  switch (expression.op) {
    case 'literal':
      return expression.value;
    case 'input':
      return draft.fact({ type: 'input' });
    case 'item':
      return item!;
    case 'node':
      return draft.mark(expression.node) === Mark.completed
        ? draft.fact({ type: 'output', node: expression.node })
        : 'null';
    case 'get':
      return encode(valueOf(draft, expression, item), 'input', Infinity);
    case 'optional':
      return isSkipped(draft, expression.of) ? 'null' : build(draft, expression.of, item);
    case 'oneOf':
      return build(draft, chosen(draft, expression.of), item);
    case 'object':
      return buildObject(draft, expression.fields, item);
    default:
      return `[${joined(draft, expression.of, (member) => build(draft, member, item))}]`;
  }
}

function buildObject(draft: Draft, fields: readonly (readonly [string, Expression])[], item?: Json): Json {
  if (fields.every(([key]) => /^[\w -]*$/.test(key))) {
    return `{${joined(draft, fields, ([key, field]) => `"${key}":${build(draft, field, item)}`)}}`;
  }
  // An unusual key may need the codec's escaping.
  const values = fields.map(([key, field]) => [key, valueOf(draft, field, item)] as const);
  return encode(Object.fromEntries(values), 'input', Infinity);
}

/** Stops as soon as the text is sure to be refused, so that many large parts are never put together. */
function joined<T>(draft: Draft, parts: readonly T[], textOf: (part: T) => string): string {
  let text = '';
  for (const part of parts) {
    text += text === '' ? textOf(part) : `,${textOf(part)}`;
    if (text.length > draft.environment.maxPayloadBytes) throw tooLarge(draft);
  }
  return text;
}

function chosen(draft: Draft, choices: readonly Expression[]): Expression {
  return choices.find((choice) => !isSkipped(draft, choice))!;
}

function askForOutputs(draft: Draft, expression: Expression): void {
  for (const node of referencedNodes(expression)) {
    if (draft.mark(node) === Mark.completed) draft.lacks({ type: 'output', node });
  }
}
