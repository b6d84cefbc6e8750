import { useState, type ReactNode } from 'react';
import { Card, Clip, Empty, Loaded, ReadError, Table } from '../../components/basics.js';
import { Badge } from '../../components/state.js';
import { useLive } from '../../lib/api.js';
import { number } from '../../lib/format.js';
import { href } from '../../lib/route.js';
import { Meter } from './graph.js';
import { briefOf, labelOf, shownState, type RunNode, type Run, type Step } from './model.js';
import { StepDetails } from './step-details.js';

const ITEM_FILTERS = {
  'All items': '',
  Failed: 'discarded,cancelled',
  Unfinished: 'pending,scheduled,available,running,waiting_child,paused',
  Completed: 'completed',
};

interface NodeProps {
  run: Run;
  node: RunNode;
}

export function NodePanel({ run, node }: NodeProps): ReactNode {
  return (
    <Card title={run.type === 'job' ? 'Step' : labelOf(node)} aside={<Badge state={shownState(node)} />}>
      {node.items ? <Items run={run} node={node} /> : <Single run={run} node={node} />}
    </Card>
  );
}

function Single({ run, node }: NodeProps): ReactNode {
  // The run's own poll brings the state. Payloads are read again only when that changes.
  const live = useLive(
    'steps',
    { id: run.id, node: node.nodeId ?? undefined },
    { every: 30_000, rereadOn: `${node.state} ${node.compensation?.state}` },
  );
  const payloadsOf = (step: Step): Partial<Step> => {
    const { input, output } = live.data?.items.find(({ stepId }) => stepId === step.stepId) ?? {};
    return { input, output };
  };
  return (
    <div className="padded stack">
      <StepDetails step={{ ...node, ...payloadsOf(node) }} />
      {node.compensation && (
        <>
          <div className="row apart">
            <h2>Compensation</h2>
            <Badge state={shownState(node.compensation)} />
          </div>
          <StepDetails step={{ ...node.compensation, ...payloadsOf(node.compensation) }} />
        </>
      )}
      <ReadError live={live} />
    </div>
  );
}

function Items({ run, node }: NodeProps): ReactNode {
  const items = node.items!;
  // Until someone chooses, the list shows the failures whenever there are any.
  const [chosen, choose] = useState<{ state: string; cursors: readonly string[] }>();
  const { state, cursors } = chosen ?? { state: items.failed > 0 ? ITEM_FILTERS.Failed : '', cursors: [] };
  const [openId, setOpenId] = useState<string>();
  const query = { id: run.id, node: node.nodeId!, state, after: cursors.at(-1) };
  const live = useLive('steps', query, { every: 3000 });
  const nameOf = ({ item, role }: Step): string =>
    `${role === 'compensation' ? 'Undo item' : 'Item'} ${item}`;

  return (
    <>
      <div className="padded stack">
        <div className="row apart">
          <p>
            {number(items.completed)} of {number(items.total)} completed, {number(items.failed)} failed,{' '}
            {number(items.running)} running
          </p>
          <select
            aria-label="Items to list"
            value={state}
            onChange={({ target }) => choose({ state: target.value, cursors: [] })}
          >
            {Object.entries(ITEM_FILTERS).map(([title, value]) => (
              <option key={title} value={value}>
                {title}
              </option>
            ))}
          </select>
        </div>
        <Meter {...items} />
      </div>
      <Loaded live={live}>
        {({ items: steps, more }) => {
          const open = steps.find(({ stepId }) => stepId === openId) ?? steps[0];
          return (
            <>
              <Table<Step>
                rows={steps}
                keyOf={({ stepId }) => stepId}
                isCurrent={(step) => step === open}
                empty={<Empty title="No such items">An item is listed once it has started.</Empty>}
                columns={[
                  {
                    title: 'Item',
                    cell: (step) => (
                      <button className="link" onClick={() => setOpenId(step.stepId)}>
                        {nameOf(step)}
                      </button>
                    ),
                  },
                  { title: 'State', cell: (step) => <Badge state={shownState(step)} /> },
                  {
                    title: 'Status',
                    cell: (step) => (
                      <span className="muted small">
                        <Clip
                          text={(step.state !== 'completed' && step.errors.at(-1)?.message) || briefOf(step)}
                        />
                      </span>
                    ),
                  },
                  node.childWorkflow !== null && {
                    title: 'Child',
                    cell: ({ childRunId }) => childRunId && <a href={href(`runs/${childRunId}`)}>Open</a>,
                  },
                ]}
              />
              {(more || cursors.length > 0) && (
                <footer className="row end">
                  <button
                    disabled={cursors.length === 0}
                    onClick={() => choose({ state, cursors: cursors.slice(0, -1) })}
                  >
                    Previous
                  </button>
                  <button
                    disabled={!more}
                    onClick={() => choose({ state, cursors: [...cursors, steps.at(-1)!.stepId] })}
                  >
                    Next
                  </button>
                </footer>
              )}
              {open && (
                <footer className="stack">
                  <h2>{nameOf(open)}</h2>
                  <StepDetails step={open} />
                </footer>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}
