import type { ReactNode } from 'react';
import { Card, Empty, Facts, Heading, Loaded, Time } from '../../components/basics.js';
import { Badge } from '../../components/state.js';
import { useLive } from '../../lib/api.js';
import { lifetime } from '../../lib/format.js';
import { href, type Query } from '../../lib/route.js';
import { RunControls } from './controls.js';
import { Diagnosis } from './diagnosis.js';
import { Graph } from './graph.js';
import { nodeOfInterest, type RunNode, type Run } from './model.js';
import { NodePanel } from './node-panel.js';
import { Payload } from './step-details.js';
import { Timeline } from './timeline.js';

export function RunPage({ id, query }: { id: string; query: Query }): ReactNode {
  const live = useLive('run', { id }, { every: ({ finishedAt }) => (finishedAt ? 10_000 : 1000) });
  if (live.error?.code === 'RUN_NOT_FOUND' || live.error?.code === 'INVALID_ARGUMENT') {
    return (
      <Empty title="There is no such run">
        The id may be cut short, the run may have been purged, or its transaction has not committed.{' '}
        <a href={href('runs')}>See all runs</a>
      </Empty>
    );
  }
  return <Loaded live={live}>{(run) => <RunView run={run} nodeId={query.node} />}</Loaded>;
}

function RunView({ run, nodeId }: { run: Run; nodeId?: string }): ReactNode {
  const { id, parent, nodes } = run;
  const selected = nodes.find((node) => node.nodeId === nodeId) ?? nodeOfInterest(run);
  const onSelect = (node: RunNode): void =>
    location.replace(href(`runs/${id}`, { node: node.nodeId ?? undefined }));
  const panel = selected && <NodePanel key={selected.stepId} run={run} node={selected} />;

  return (
    <>
      <Heading title={run.name} beside={<Badge state={run.state} />}>
        <RunControls run={run} />
      </Heading>
      <Facts
        facts={{
          Id: <code>{id}</code>,
          Created: <Time at={run.createdAt} />,
          Took: run.finishedAt && lifetime(run),
          Deadline: !run.finishedAt && run.deadlineAt && <Time at={run.deadlineAt} />,
          Slot: run.scheduledFor && new Date(run.scheduledFor).toLocaleString(),
          Version: run.defVersion && <code title={run.defVersion}>{run.defVersion.slice(0, 12)}</code>,
          Compensation: run.compensation,
          'Parent run': parent && (
            <a href={href(`runs/${parent.runId}`, { node: parent.nodeId })}>
              Node {parent.nodeId}
              {parent.item !== null && `, item ${parent.item}`}
            </a>
          ),
        }}
      />
      <Diagnosis run={run} />
      {run.type === 'job' ? (
        <>
          {panel}
          {run.metadata && (
            <div className="card padded">
              <Payload title="Metadata" value={run.metadata} />
            </div>
          )}
        </>
      ) : (
        <>
          <Graph nodes={nodes} selected={selected} onSelect={onSelect} />
          <div className="split">
            <div className="stack">
              <Timeline run={run} selected={selected} onSelect={onSelect} />
              <RunPayloads run={run} />
            </div>
            {panel}
          </div>
        </>
      )}
    </>
  );
}

function RunPayloads({ run }: { run: Run }): ReactNode {
  const live = useLive('payloads', { id: run.id }, { every: 600_000, rereadOn: run.state });
  return (
    <Card title="Run data">
      <div className="padded stack">
        <Loaded live={live}>
          {({ input, output }) => (
            <>
              <Payload title="Input" value={input} />
              <Payload title="Result" value={output} />
              <Payload title="Metadata" value={run.metadata} />
            </>
          )}
        </Loaded>
      </div>
    </Card>
  );
}
