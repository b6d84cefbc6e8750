import dagre from '@dagrejs/dagre';
import type { RunNode } from './model.js';

export const NODE_SIZE = { width: 156, height: 64 };
const MARGIN = 24;

interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** The top left corner of each node. */
  readonly places: readonly Point[];
  readonly edges: readonly { readonly from: number; readonly path: string }[];
}

/** Lays nodes out from left to right. They are known by index, since an id may be any text. */
export function layOut(nodes: readonly RunNode[]): Layout {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: 'LR', nodesep: 20, ranksep: 44, edgesep: 12, marginx: MARGIN, marginy: MARGIN });
  const indexes = new Map(nodes.map(({ nodeId }, index) => [nodeId, index]));
  const links = nodes.flatMap(({ dependsOn }, to) => dependsOn.map((id) => ({ from: indexes.get(id)!, to })));
  nodes.forEach((_, index) => graph.setNode(`${index}`, { ...NODE_SIZE }));
  for (const { from, to } of links) graph.setEdge(`${from}`, `${to}`, {});
  dagre.layout(graph);

  const half = NODE_SIZE.width / 2;
  const centres = nodes.map((_, index) => graph.node(`${index}`) as Point);
  const columns = new Set(centres.map(({ x }) => x));
  const edges = links.map(({ from, to }) => {
    const { points } = graph.edge(`${from}`, `${to}`) as { points: Point[] };
    // An edge runs level through each column that it passes, and bends only in the gaps between them.
    const passed = points.slice(1, -1).filter(({ x }) => columns.has(x));
    const stops = [centres[from]!, ...passed, centres[to]!];
    const bends = stops.slice(1).map((stop, index) => {
      const previous = stops[index]!;
      const [start, middle, end] = [previous.x + half, (previous.x + stop.x) / 2, stop.x - half];
      return `H${start}C${middle} ${previous.y} ${middle - 4} ${stop.y} ${end - 7} ${stop.y}H${end - 1}`;
    });
    return { from, path: `M${stops[0]!.x + half} ${stops[0]!.y}${bends.join('')}` };
  });
  const { width = 0, height = 0 } = graph.graph() as Partial<Layout>;
  return {
    width,
    height,
    edges,
    places: centres.map(({ x, y }) => ({ x: x - half, y: y - NODE_SIZE.height / 2 })),
  };
}
