import type { ReactNode } from 'react';
import { Action, type Question } from '../components/actions.js';
import {
  actionColumn,
  Card,
  countColumn,
  Counted,
  Empty,
  Heading,
  Loaded,
  nameColumn,
  NONE,
  Table,
  Tabs,
} from '../components/basics.js';
import { Chart } from '../components/chart.js';
import { ResumeQueue, SeeWorkers, Unserved } from '../components/fleet.js';
import { Badge } from '../components/state.js';
import { act, useLive, type Reads } from '../lib/api.js';
import { duration, number, plural, sum } from '../lib/format.js';
import { href, type Query } from '../lib/route.js';

type Queue = Reads['queues']['value'][number];

const RANGES = { '1h': '1 hour', '24h': '24 hours', '7d': '7 days' };
const INTERVALS = { '1h': 'minute', '24h': '30 minutes', '7d': '3 hours' };

export function OverviewPage({ query }: { query: Query }): ReactNode {
  const range = query.range === '24h' || query.range === '7d' ? query.range : '1h';
  const attention = useLive('attention');
  const throughput = useLive('throughput', { range });
  const queues = useLive('queues');
  const { failed, unserved = [], workers } = attention.data ?? {};
  const total = (countOf: (queue: Queue) => number): string | undefined =>
    queues.data && number(sum(queues.data.value, countOf));
  const tabs = Object.entries(RANGES).map(([value, title]) => ({
    title,
    href: href('', { range: value }),
    current: value === range,
  }));

  return (
    <>
      <Heading title="Overview">
        <Tabs label="Range" tabs={tabs} />
      </Heading>
      <Loaded live={{ ...throughput, error: throughput.error ?? attention.error ?? queues.error }}>
        {(points) => (
          <>
            <Unserved work={unserved} action={<SeeWorkers />} />
            <div className="tiles">
              <Tile title="Steps running" value={total(({ running }) => running)} />
              <Tile title="Steps ready to run" value={total(({ available }) => available)} />
              <Tile
                title="Failed runs"
                value={failed && `${number(failed.count)}${failed.more ? '+' : ''}`}
                link={href('runs', { state: 'failed' })}
                alarming={Boolean(failed?.count)}
              />
              <Tile
                title="Live workers"
                value={workers?.toString()}
                link={href('deploy')}
                alarming={workers === 0}
              />
            </div>
            <div className="columns">
              <Chart
                title={`Steps per ${INTERVALS[range]}`}
                points={points}
                series={[{ key: 'completed', tone: 'good' }]}
                empty="No step completed in this time"
              />
              <Chart
                title={`Failures per ${INTERVALS[range]}`}
                points={points}
                series={[
                  { key: 'discarded', tone: 'bad' },
                  { key: 'retried', tone: 'warn' },
                ]}
                empty="No attempt failed in this time"
              />
            </div>
            {queues.data && <Queues {...queues.data} unserved={unserved.map(({ queue }) => queue)} />}
          </>
        )}
      </Loaded>
    </>
  );
}

interface TileProps {
  title: string;
  value?: string;
  link?: string;
  alarming?: boolean;
}

function Tile({ title, value = '–', link, alarming }: TileProps): ReactNode {
  return (
    <div className="card tile" data-tone="bad">
      <div className="row apart small muted">
        {title}
        {link && (
          <a href={link} aria-label={`View ${title.toLowerCase()}`}>
            View
          </a>
        )}
      </div>
      <b className={alarming ? 'toned' : undefined}>{value}</b>
    </div>
  );
}

function Queues({ value, at, unserved }: Reads['queues'] & { unserved: string[] }): ReactNode {
  return (
    <Card title="Queues" aside={<Counted at={at} />}>
      <Table<Queue>
        rows={value}
        keyOf={({ name }) => name}
        empty={<Empty title="No queues yet">They appear when a worker starts or a step is enqueued.</Empty>}
        columns={[
          nameColumn('Queue', ({ name }) => name),
          { title: 'Status', cell: (queue) => status(queue, unserved.includes(queue.name)) },
          countColumn('Running', ({ running }) => running),
          countColumn('Ready', ({ available }) => available),
          {
            title: 'Oldest wait',
            className: 'right',
            cell: ({ oldestAvailableAt: oldest }) =>
              oldest ? duration(Date.parse(at) - Date.parse(oldest)) : NONE,
          },
          countColumn('Scheduled', ({ scheduled }) => scheduled),
          countColumn('Held by limits', ({ pending }) => pending),
          countColumn('Paused', ({ paused }) => paused),
          countColumn('Workers', ({ liveWorkers }) => liveWorkers),
          actionColumn((queue) =>
            queue.pausedAt ? (
              <ResumeQueue name={queue.name} />
            ) : (
              <Action label="Pause" onPress={() => askToPause(queue)} />
            ),
          ),
        ]}
      />
    </Card>
  );
}

function status({ pausedAt, liveWorkers }: Queue, isUnserved: boolean): ReactNode {
  if (pausedAt) return <Badge state="paused" />;
  if (isUnserved) return <Badge state="stuck">Unserved work</Badge>;
  return liveWorkers === 0 ? <Badge state="stuck">No worker</Badge> : <Badge state="completed">Served</Badge>;
}

function askToPause({ name, available }: Queue): Question {
  return {
    title: `Pause the queue ${name}?`,
    body: (
      <p>
        Running steps finish. No worker starts another until you resume it, and{' '}
        {plural(available, 'ready step')} will wait.
      </p>
    ),
    verb: 'Pause queue',
    perform: () => act('queue', { name, action: 'pause' }).then(() => `Paused the queue ${name}.`),
  };
}
