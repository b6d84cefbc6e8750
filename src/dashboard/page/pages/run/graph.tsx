import { useEffect, useLayoutEffect, useRef, useState, type ReactNode } from 'react';
import { Icon, lookOf } from '../../components/state.js';
import { layOut, NODE_SIZE } from './layout.js';
import { briefOf, labelOf, shownState, type RunNode } from './model.js';

/** A larger graph would hold the page up while it is laid out, and could not be read. */
const MAX_DRAWN = { nodes: 300, edges: 600 };
const MIN_ZOOM = 0.75;

export interface Selection {
  selected?: RunNode;
  onSelect: (node: RunNode) => void;
}

export function Graph({ nodes, ...selection }: Selection & { nodes: readonly RunNode[] }): ReactNode {
  const edges = nodes.flatMap(({ dependsOn }) => dependsOn).length;
  if (nodes.length === 0) return null;
  if (nodes.length > MAX_DRAWN.nodes || edges > MAX_DRAWN.edges)
    return (
      <p className="card padded muted">This graph is too large to draw. The timeline lists every node.</p>
    );
  return <Drawing nodes={nodes} {...selection} />;
}

function Drawing({ nodes, selected, onSelect }: Selection & { nodes: readonly RunNode[] }): ReactNode {
  // A run keeps its graph for life.
  const [{ width, height, places, edges }] = useState(() => layOut(nodes));
  const [zoom, setZoom] = useState(1);
  const frame = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const fit = (): void =>
      setZoom(Math.max(MIN_ZOOM, Math.min(1, (frame.current!.clientWidth - 1) / width)));
    fit();
    addEventListener('resize', fit);
    return () => removeEventListener('resize', fit);
  }, [width]);
  useEffect(() => {
    const { x, y } = places[nodes.indexOf(selected!)]!;
    const { clientWidth, clientHeight } = frame.current!;
    frame.current!.scrollTo(x * zoom - clientWidth / 2, y * zoom - clientHeight / 2);
  }, [selected?.stepId, zoom]);

  return (
    <section className="card graph" ref={frame} aria-label="Graph">
      <div className="canvas" style={{ width, height, zoom }}>
        <svg className="edges" width={width} height={height} aria-hidden>
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="7"
            refY="4"
            markerWidth="5"
            markerHeight="5"
            orient="auto"
          >
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {edges.map(({ from, path }, index) => (
            <path
              key={index}
              d={path}
              markerEnd="url(#arrow)"
              className={nodes[from]!.state === 'completed' ? undefined : 'unreached'}
            />
          ))}
        </svg>
        {nodes.map((node, index) => {
          const undoing =
            node.compensation && (node.compensation.state === 'discarded' ? 'failed' : 'compensating');
          const { tone, icon } = lookOf(undoing ?? shownState(node));
          return (
            <button
              key={node.stepId}
              className="node"
              data-tone={tone}
              aria-pressed={node === selected}
              title={labelOf(node)}
              style={{ ...NODE_SIZE, left: places[index]!.x, top: places[index]!.y }}
              onClick={() => onSelect(node)}
            >
              <span className="row">
                <Icon name={icon} />
                <span className="clip">{labelOf(node)}</span>
              </span>
              <small className="clip">{briefOf(node)}</small>
              {node.items && <Meter {...node.items} />}
            </button>
          );
        })}
      </div>
    </section>
  );
}

export function Meter({ total, completed, failed, running }: NonNullable<RunNode['items']>): ReactNode {
  const parts = Object.entries({ good: completed, bad: failed, busy: running });
  return (
    <span className="meter" aria-hidden>
      {parts.map(([tone, count]) => (
        <span
          key={tone}
          data-tone={tone}
          style={{ width: `${(count / total) * 100}%`, minWidth: count && 2 }}
        />
      ))}
    </span>
  );
}
