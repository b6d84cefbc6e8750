import { parseArgs } from 'node:util';
import { ENGINES, type EngineName } from './engine.js';
import { GROUPS, select } from './workloads/index.js';

export const USAGE = `Usage: npm run bench -- [options]

  --only names     Workloads or groups (${Object.keys(GROUPS).join(', ')}, all), with commas between. Default: core
  --engines names  Any of ${Object.keys(ENGINES).join(', ')}
  --rounds 3       Trials of each engine on each workload; the median counts
  --scale 1        Multiplies the amount of work
  --profile        Saves CPU profiles, and prints the heaviest statements unless DATABASE_URL is set
  --write          Stores the figures in docs/performance.md, and the chart beside it`;

export function parseOptions() {
  const { values } = parseArgs({
    options: {
      only: { type: 'string', default: 'core' },
      engines: { type: 'string' },
      rounds: { type: 'string', default: '3' },
      scale: { type: 'string', default: '1' },
      profile: { type: 'boolean', default: false },
      write: { type: 'boolean', default: false },
      help: { type: 'boolean', default: false },
    },
  });
  const [rounds, scale] = [Number(values.rounds), Number(values.scale)];
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds takes a whole number from 1.');
  if (!Number.isFinite(scale) || scale <= 0) throw new Error('--scale takes a number above 0.');

  const engines = values.engines?.split(',') ?? Object.keys(ENGINES);
  const unknown = engines.find((name) => !(name in ENGINES));
  if (unknown !== undefined) throw new Error(`There is no engine "${unknown}".`);

  const names = values.only.split(',');
  const wholeGroups = names.every((name) => name === 'all' || name in GROUPS);
  if (values.write && (!wholeGroups || values.engines || scale !== 1 || values.profile)) {
    throw new Error(
      '--write stores whole groups, with every engine, at full scale and with no profiler running.',
    );
  }
  return { ...values, workloads: select(names), engines: engines as EngineName[], rounds, scale };
}

export type Options = ReturnType<typeof parseOptions>;
