import type { Workload } from './workload.js';

const READ = { unit: 'ms', crowded: true, sizes: { cyclone: 1 }, target: { atMost: 300 } } as const;

/** RUN stands for the id of a completed run, and FAN_OUT for that of a fan-out under way. */
const ROUTES = [
  'attention',
  'throughput?range=1h',
  'throughput?range=7d',
  'queues',
  'kinds',
  'workers',
  'schedules',
  'runs',
  'runs?state=running',
  'runs?state=paused',
  'runs?state=failed',
  'runs?name=kind3&state=completed',
  'runs?name=absent',
  'runs?before=RUN',
  'runs?search=RUN',
  'run?id=RUN',
  'run?id=FAN_OUT',
  'payloads?id=FAN_OUT',
  'steps?id=FAN_OUT&node=each',
  'preview?action=retry&state=failed',
];

const COMMANDS = [
  'status',
  'queues',
  'kinds',
  'workers',
  'schedules',
  'runs list',
  'runs list --state failed',
  'runs show FAN_OUT',
  'runs steps FAN_OUT',
  'graph RUN',
  'migrate --status',
];

function route(path: string): Workload {
  return { ...READ, name: `api/${path}`, title: `\`api/${path}\``, method: { type: 'route', path } };
}

function command(line: string): Workload {
  const name = `cli-${line.replace(/^-+/, '').replace(/[ -]+/g, '-')}`;
  return { ...READ, name, title: `\`cyclone ${line}\``, method: { type: 'command', line } };
}

/** What someone on call waits for, and costs the workers, in a database with a long history and a deep backlog. */
export const operators: Workload[] = [
  ...ROUTES.map(route),
  // No page, but the exact count that confirms a change to all of the million.
  { ...route('preview?action=cancel&state=running'), target: undefined },
  ...COMMANDS.map(command),
  { ...command('--help'), target: { atMost: 150 } },
  // Last, since it adds to the history.
  {
    name: 'watched-drain',
    title: 'drain, with the overview open',
    unit: 'jobs/s',
    method: { type: 'drain', watched: true },
    crowded: true,
    sizes: { cyclone: 1_000_000, unwatched: 1_000_000 },
    target: { times: 0.95, of: 'unwatched' },
  },
];
