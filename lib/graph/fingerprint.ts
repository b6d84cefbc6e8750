import { createHash } from 'node:crypto';
import { canonical } from '../values/payload.js';
import type { Definition, Expression, GraphNode } from './definition.js';

const ALGORITHM = 'v1';
const HASH_LENGTH = 32;

/** Identifies a definition by the whole of its content. */
export function contentHash(definition: Definition): string {
  return digest(canonical(definition));
}

/**
 * A definition's `def_version`: its topology, without literals, durations, routing or budgets.
 * Schedules are pinned to it, so any change to what is hashed here needs a new `ALGORITHM`.
 */
export function fingerprint({ nodes, result }: Definition): string {
  const ids = nodes.map(({ id }) => id);
  const topology = {
    nodes: Object.fromEntries(nodes.map((node) => [node.id, nodeShape(node, ids)])),
    result: result === undefined ? undefined : ids[result],
  };
  return `${ALGORITHM}:${digest(canonical(topology))}`;
}

function nodeShape(node: GraphNode, ids: readonly string[]): object {
  const shape = (expression: Expression | undefined): unknown =>
    expression && expressionShape(expression, ids);
  const common = {
    type: node.type,
    after: [...new Set(node.after.map((edge) => canonical(shape(edge))))].toSorted(),
    when: shape(node.when),
    unless: shape(node.unless),
    onDepFailure: node.onDepFailure,
  };
  if (node.type === 'sleep') return { ...common, duration: shape(node.duration) };
  if (node.type === 'wait') {
    return { ...common, signal: node.signal, timeout: shape(node.timeout), onTimeout: node.onTimeout };
  }
  return {
    ...common,
    input: shape(node.input),
    kind: node.step?.kind,
    child: node.child && [node.child.name, node.child.defVersion],
    compensate: node.compensate?.kind,
    ...(node.type === 'forEach' && { items: shape(node.items), onItemFailure: node.onItemFailure }),
  };
}

/** Names nodes by id, so that the order of declaration does not count. A literal leaves no trace but its position. */
function expressionShape(expression: Expression, ids: readonly string[]): unknown {
  const shape = (operand: Expression): unknown => expressionShape(operand, ids);
  switch (expression.op) {
    case 'literal':
      return undefined;
    case 'input':
    case 'item':
      return [expression.op];
    case 'node':
      return ['node', ids[expression.node]];
    case 'get':
      return ['get', shape(expression.of), String(expression.key)];
    case 'optional':
      return ['optional', shape(expression.of)];
    case 'object':
      return Object.fromEntries(expression.fields.map(([key, field]) => [key, shape(field)]));
    default:
      return [expression.op, ...expression.of.map(shape)];
  }
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, HASH_LENGTH);
}
