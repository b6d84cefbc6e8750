import type { GraphNode } from './definition.js';
import { dataExpressionsOf, nodesIn } from './expression.js';
import type { Graph } from './graph.js';

const SHAPES: Readonly<Record<GraphNode['type'], readonly [open: string, close: string]>> = {
  step: ['[', ']'],
  child: ['[[', ']]'],
  forEach: ['[/', '/]'],
  wait: ['{{', '}}'],
  sleep: ['([', '])'],
};

/** Draws a graph as a Mermaid flowchart. Edges that carry no data are dotted. */
export function toMermaid(graph: Graph): string {
  const nodes = graph.nodes.map((node, index) => {
    const [open, close] = SHAPES[node.type];
    return `n${index}${open}"${escapeLabel(node.id)}<br/>${escapeLabel(captionOf(node))}"${close}`;
  });
  const edges = graph.nodes.flatMap((node, index) => {
    const data = new Set(nodesIn(dataExpressionsOf(node)));
    const when = new Set(nodesIn(node.when ? [node.when] : []));
    const unless = new Set(nodesIn(node.unless ? [node.unless] : []));
    return (graph.dependencies[index] ?? []).map((source) => {
      const label = when.has(source) ? '|when|' : unless.has(source) ? '|unless|' : '';
      return `n${source} ${data.has(source) ? '-->' : '-.->'}${label} n${index}`;
    });
  });
  return ['flowchart TD', ...nodes, ...edges].join('\n  ');
}

function captionOf(node: GraphNode): string {
  if (node.type === 'sleep') return 'sleep';
  if (node.type === 'wait') return `wait for ${node.signal}`;
  const target = node.step?.kind ?? `workflow ${node.child?.name}`;
  return node.type === 'forEach' ? `each ${target}` : target;
}

/** Mermaid reads HTML, Markdown and directives inside labels, so all but plain text becomes an entity. */
function escapeLabel(text: string): string {
  return text.replace(/[^\p{L}\p{N} .@-]/gu, (character) => `#${character.codePointAt(0)};`);
}
