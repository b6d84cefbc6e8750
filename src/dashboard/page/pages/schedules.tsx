import cronstrue from 'cronstrue';
import type { ReactNode } from 'react';
import { Action, type Question } from '../components/actions.js';
import {
  actionColumn,
  Clip,
  Empty,
  Heading,
  Loaded,
  NONE,
  Notice,
  Table,
  Time,
} from '../components/basics.js';
import { Badge } from '../components/state.js';
import { act, useLive, type Reads } from '../lib/api.js';
import { plural } from '../lib/format.js';
import { go, href } from '../lib/route.js';

type Schedule = Reads['schedules'][number];

export function SchedulesPage(): ReactNode {
  return (
    <>
      <Heading title="Schedules" />
      <Loaded live={useLive('schedules')}>
        {(schedules) => (
          <>
            {schedules
              .filter(({ consecutiveFailures }) => consecutiveFailures > 0)
              .map(({ name, consecutiveFailures, lastError }) => (
                <Notice key={name} tone="bad">
                  <strong>
                    {name} has failed to fire {plural(consecutiveFailures, 'time')} in a row.
                  </strong>{' '}
                  {lastError}
                </Notice>
              ))}
            <div className="card">
              <Schedules schedules={schedules} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Schedules({ schedules }: { schedules: Schedule[] }): ReactNode {
  return (
    <Table<Schedule>
      rows={schedules}
      keyOf={({ name }) => name}
      empty={
        <Empty title="No schedules">
          Give a step or a workflow the <code>schedule</code> option, or call{' '}
          <code>cyclone.schedules.upsert()</code>.
        </Empty>
      }
      columns={[
        {
          title: 'Schedule',
          cell: ({ name, target, targetType }) => (
            <>
              <a className="name" href={href('runs', { name: target })} data-row>
                <Clip text={name} />
              </a>
              <span className="muted small">
                <Clip text={name === target ? targetType : `${targetType} ${target}`} />
              </span>
            </>
          ),
        },
        {
          title: 'When',
          cell: ({ cron, timezone }) => (
            <>
              <Clip wide text={inWords(cron)} />
              <span className="muted small">
                <code>{cron}</code> · {timezone}
              </span>
            </>
          ),
        },
        { title: 'Status', cell: status },
        { title: 'Pin', cell: pin },
        { title: 'Next', cell: ({ nextFireAt }) => <Time at={nextFireAt} /> },
        {
          title: 'Last',
          cell: ({ lastFireAt, lastRunId }) =>
            lastRunId ? (
              <a href={href(`runs/${lastRunId}`)}>{lastFireAt ? <Time at={lastFireAt} /> : 'By hand'}</a>
            ) : (
              NONE
            ),
        },
        actionColumn((schedule) => (
          <div className="row end">
            <Action label="Run now" onPress={() => askToTrigger(schedule)} />
            <Action label={schedule.pausedAt ? 'Resume' : 'Pause'} onPress={() => togglePause(schedule)} />
          </div>
        )),
      ]}
    />
  );
}

function inWords(cron: string): string {
  try {
    return cronstrue.toString(cron, { use24HourTimeFormat: true }).replace(/^At [\d:]+$/, '$&, every day');
  } catch {
    // The engine accepts a few patterns that have no wording.
    return cron;
  }
}

function status({ status, consecutiveFailures }: Schedule): ReactNode {
  if (status === 'paused') return <Badge state="paused" />;
  if (status === 'orphaned') return <Badge state="stuck">In no live build</Badge>;
  return consecutiveFailures > 0 ? (
    <Badge state="failed">Failing</Badge>
  ) : (
    <Badge state="completed">Active</Badge>
  );
}

function pin({ defVersion, pinMatched, targetType }: Schedule): ReactNode {
  return (
    <>
      {pinMatched ? (
        <div>Matches a worker</div>
      ) : (
        <div className="toned" data-tone="warn">
          No worker matches
        </div>
      )}
      <code className="muted clip" title={defVersion}>
        {targetType === 'step' ? defVersion : defVersion.slice(0, 12)}
      </code>
    </>
  );
}

async function togglePause({ name, pausedAt }: Schedule): Promise<string> {
  await act('schedule', { name, action: pausedAt ? 'resume' : 'pause' });
  return `${pausedAt ? 'Resumed' : 'Paused'} the schedule ${name}.`;
}

function askToTrigger({ name, target }: Schedule): Question {
  return {
    title: `Run ${name} now?`,
    body: (
      <p>
        This makes a run of <code>{target}</code>. The next slot fires as planned.
      </p>
    ),
    verb: 'Run now',
    async perform() {
      const { id, duplicate } = await act('trigger', { name });
      go(`runs/${id}`);
      return duplicate ? 'Its last run has not finished, so no other was made.' : `Started ${target}.`;
    },
  };
}
