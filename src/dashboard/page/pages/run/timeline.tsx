import type { CSSProperties, ReactNode } from 'react';
import { Card, Clip, Table } from '../../components/basics.js';
import { Icon, lookOf } from '../../components/state.js';
import { now } from '../../lib/api.js';
import { lifetime, plural } from '../../lib/format.js';
import type { Selection } from './graph.js';
import { briefOf, labelOf, shownState, type RunNode, type Run } from './model.js';

/** When each node waited and ran, within the life of the run. A red mark is a failed attempt. */
export function Timeline({ run, selected, onSelect }: Selection & { run: Run }): ReactNode {
  const start = Date.parse(run.createdAt);
  const end = run.finishedAt ? Date.parse(run.finishedAt) : now();
  const share = (time: string | null): number =>
    time ? Math.min(Math.max((Date.parse(time) - start) / (end - start || 1), 0), 1) * 100 : 100;
  const between = (from: string, to: string | null): CSSProperties => ({
    left: `${share(from)}%`,
    width: `${share(to) - share(from)}%`,
  });
  const endings = new Map(run.nodes.map(({ nodeId, finishedAt }) => [nodeId, finishedAt ?? '']));

  function lane(node: RunNode): ReactNode {
    const { state, startedAt, finishedAt, errors, dependsOn, waitingFor } = node;
    if (waitingFor?.type === 'dependency' || (state === 'cancelled' && !startedAt)) return null;
    // A wait, a child or a fan-out has no row until it ends. It began when its last dependency ended.
    const readyAt =
      (node.type === 'step' && node.createdAt) ||
      [run.createdAt, ...dependsOn.map((id) => endings.get(id)!)].sort().at(-1)!;
    const ranAt =
      node.type === 'step'
        ? (finishedAt || state === 'running') && startedAt
        : state !== 'pending' && readyAt;
    return (
      <div className="lane" data-tone={lookOf(shownState(node)).tone}>
        <span className="queued" style={between(readyAt, ranAt || finishedAt)} />
        {ranAt && <span style={between(ranAt, finishedAt)} />}
        {errors.map(({ at }, index) => (
          <span key={index} data-tone="bad" style={between(at, at)} />
        ))}
      </div>
    );
  }

  return (
    <Card title="Timeline" aside={`${plural(run.nodes.length, 'node')} over ${lifetime(run)}`}>
      <Table<RunNode>
        rows={run.nodes}
        keyOf={({ stepId }) => stepId}
        isCurrent={(node) => node === selected}
        columns={[
          {
            title: 'Node',
            className: 'narrow',
            cell(node) {
              const { tone, icon } = lookOf(shownState(node));
              return (
                <button className="link" data-row onClick={() => onSelect(node)}>
                  <span className="row toned" data-tone={tone}>
                    <Icon name={icon} />
                  </span>
                  <Clip text={labelOf(node)} />
                </button>
              );
            },
          },
          { title: 'Time', cell: lane },
          {
            title: 'Status',
            className: 'right narrow',
            cell: (node) => <span className="muted small">{briefOf(node)}</span>,
          },
        ]}
      />
    </Card>
  );
}
