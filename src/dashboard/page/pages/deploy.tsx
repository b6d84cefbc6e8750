import type { ReactNode } from 'react';
import { Action, type Question } from '../components/actions.js';
import {
  actionColumn,
  Card,
  Clip,
  countColumn,
  Counted,
  Empty,
  Heading,
  Loaded,
  nameColumn,
  NONE,
  Table,
  Time,
} from '../components/basics.js';
import { Unserved } from '../components/fleet.js';
import { Badge } from '../components/state.js';
import { act, useLive, type Reads } from '../lib/api.js';
import { plural } from '../lib/format.js';

type Worker = Reads['workers'][number];
type Kind = Reads['kinds']['value'][number];

export function DeployPage(): ReactNode {
  const workers = useLive('workers');
  const kinds = useLive('kinds');
  const attention = useLive('attention');
  return (
    <>
      <Heading title="Deploy" />
      <Loaded live={{ ...workers, error: workers.error ?? kinds.error ?? attention.error }}>
        {(live) => (
          <>
            <Unserved work={attention.data?.unserved ?? []} />
            <Builds workers={live} />
            {kinds.data && <Kinds {...kinds.data} workers={live} />}
          </>
        )}
      </Loaded>
    </>
  );
}

const buildOf = ({ build }: Worker): string => build ?? 'Unnamed build';

function Builds({ workers }: { workers: Worker[] }): ReactNode {
  const builds = [...new Set(workers.map(buildOf))].reverse();
  const groups = builds.map((build) => workers.filter((worker) => buildOf(worker) === build));
  const isFirst = (worker: Worker): boolean => groups.some(([first]) => first === worker);
  return (
    <Card
      title="Live workers"
      aside={workers.length > 0 && `${plural(workers.length, 'worker')} on ${plural(builds.length, 'build')}`}
    >
      <Table<Worker>
        rows={groups.flat()}
        keyOf={({ id }) => id}
        empty={<Empty title="No worker is live">Nothing runs until an app with handlers starts.</Empty>}
        columns={[
          {
            title: 'Build',
            cell: (worker) =>
              isFirst(worker) && (
                <strong>
                  <Clip text={buildOf(worker)} />
                </strong>
              ),
          },
          { title: 'Host', cell: ({ host }) => <Clip text={host} /> },
          { title: 'Process', cell: ({ pid }) => pid },
          { title: 'Queues', cell: ({ queues }) => <Clip text={queues?.join(', ') ?? 'All'} /> },
          countColumn('Kinds', ({ kinds }) => kinds.length),
          countColumn('Schema', ({ schemaVersion }) => schemaVersion),
          { title: 'Started', className: 'right', cell: ({ startedAt }) => <Time at={startedAt} /> },
          { title: 'Heartbeat', className: 'right', cell: ({ heartbeatAt }) => <Time at={heartbeatAt} /> },
        ]}
      />
    </Card>
  );
}

const nameOf = (kind: string): string => kind.replace(/@v\d+$/, '');
const versionOf = (kind: string): number => Number(/@v(\d+)$/.exec(kind)?.[1] ?? 0);

function Kinds({ value, at, workers }: Reads['kinds'] & { workers: Worker[] }): ReactNode {
  // Any idle kind could be retired, but only one that is replaced or unserved is worth pointing out.
  const isLeaving = ({ kind, liveWorkers }: Kind): boolean =>
    liveWorkers === 0 ||
    value.some((other) => nameOf(other.kind) === nameOf(kind) && versionOf(other.kind) > versionOf(kind));
  const comesFirst = (kind: Kind): boolean => isLeaving(kind) && !kind.retired;
  const servedBy = ({ kind }: Kind): string =>
    [...new Set(workers.filter(({ kinds }) => kinds.includes(kind)).map(buildOf))].join(', ');

  function status(kind: Kind): ReactNode {
    if (kind.retired) return <Badge state="cancelled">Retired</Badge>;
    if (kind.unfinished > 0 && kind.liveWorkers === 0) return <Badge state="stuck">Unserved</Badge>;
    if (!isLeaving(kind)) return <span className="muted">Current</span>;
    if (kind.safeToRetire) return <Badge state="completed">Safe to retire</Badge>;
    return <Badge state="waiting">{kind.unfinished > 0 ? 'Draining' : 'On a schedule'}</Badge>;
  }

  function action(kind: Kind): ReactNode {
    if (kind.retired) return <Action label="Restore" onPress={() => restore(kind)} />;
    return (
      kind.safeToRetire && isLeaving(kind) && <Action label="Retire" onPress={() => askToRetire(kind)} />
    );
  }

  return (
    <Card title="Work left by kind" aside={<Counted at={at} />}>
      <Table<Kind>
        rows={value.toSorted((a, b) => Number(comesFirst(b)) - Number(comesFirst(a)))}
        keyOf={({ kind }) => kind}
        empty={
          <Empty title="No kinds yet">Each worker registers the kinds that it serves when it starts.</Empty>
        }
        columns={[
          nameColumn('Kind', ({ kind }) => kind),
          { title: 'Status', cell: status },
          countColumn('Work left', ({ unfinished }) => unfinished),
          countColumn('Running', ({ running }) => running),
          countColumn('Waiting', ({ unfinished, running, unreached }) => unfinished - running - unreached),
          countColumn('Not reached', ({ unreached }) => unreached),
          countColumn('Failed runs', ({ failed }) => failed),
          { title: 'Served by', cell: (kind) => (servedBy(kind) ? <Clip text={servedBy(kind)} /> : NONE) },
          actionColumn(action),
        ]}
      />
    </Card>
  );
}

async function restore({ kind }: Kind): Promise<string> {
  await act('kind', { kind, action: 'restore' });
  return `Restored ${kind}.`;
}

function askToRetire({ kind, failed }: Kind): Question {
  return {
    title: `Retire ${kind}?`,
    body: (
      <p>
        New work of this kind will be refused, so its handler can be deleted. You can restore it.{' '}
        {failed > 0 && `Until then, ${plural(failed, 'failed run')} cannot be retried.`}
      </p>
    ),
    verb: 'Retire kind',
    perform: () => act('kind', { kind, action: 'retire' }).then(() => `Retired ${kind}.`),
  };
}
