import type { Expression, GraphNode } from './definition.js';

/** The indexes of the nodes that an expression refers to, each once, in order of appearance. */
export function referencedNodes(expression: Expression): number[] {
  return nodesIn([expression]);
}

export function nodesIn(expressions: readonly Expression[]): number[] {
  const found = new Set<number>();
  const visit = (expression: Expression): void => {
    if (expression.op === 'node') found.add(expression.node);
    else operandsOf(expression).forEach(visit);
  };
  expressions.forEach(visit);
  return [...found];
}

export function usesItem(expression: Expression): boolean {
  return expression.op === 'item' || operandsOf(expression).some(usesItem);
}

/** Every expression of a node, `after` included. */
export function expressionsOf(node: GraphNode): Expression[] {
  return [...dataExpressionsOf(node), ...node.after];
}

/** The expressions whose values a node reads. */
export function dataExpressionsOf(node: GraphNode): Expression[] {
  return [...argumentsOf(node), node.when, node.unless].filter((expression) => expression !== undefined);
}

/** The nodes whose outputs are read, as data or as the result. */
export function consumedNodes(nodes: readonly GraphNode[], result: number | undefined): Set<number> {
  const consumed = new Set(nodesIn(nodes.flatMap(dataExpressionsOf)));
  return result === undefined ? consumed : consumed.add(result);
}

function argumentsOf(node: GraphNode): (Expression | undefined)[] {
  switch (node.type) {
    case 'wait':
      return [node.timeout];
    case 'sleep':
      return [node.duration];
    case 'forEach':
      return [node.items, node.input];
    default:
      return [node.input];
  }
}

function operandsOf(expression: Expression): readonly Expression[] {
  if (expression.op === 'object') return expression.fields.map(([, field]) => field);
  return 'of' in expression ? [expression.of].flat() : [];
}
