import { Command } from 'commander';
import { toMilliseconds } from '../../lib/values/duration.js';
import { check } from './checker.js';
import { soak } from './soak.js';
import { storm } from './storm.js';

const command = new Command('npm run chaos --')
  .description('Runs every feature on several processes under faults, and checks what came of it.')
  .option('--seed <number>', 'decides the work and the faults, though not their timing', count, 1)
  .option('--duration <time>', 'go on at least this long (default: 1m, or 20m for a soak)', duration)
  .option('--faults <count>', 'and until this many faults have struck', count, 0)
  .option('--steps <count>', 'and until this many steps have completed', count, 0)
  .option('--rate <count>', 'steps a second from each producer, at most', count, 300)
  .option('--gap <time>', 'the mean time between faults', duration, 500)
  .option('--soak', 'no faults and short retention: judge whether memory, tables and latency stay flat');

function count(text: string): number {
  return /^\d+$/.test(text) ? Number(text) : command.error(`"${text}" is not a whole number.`);
}

function duration(text: string): number {
  return toMilliseconds(text as '1s', 'The time');
}

const options = command.parse().opts<{
  seed: number;
  duration?: number;
  faults: number;
  steps: number;
  rate: number;
  gap: number;
  soak?: true;
}>();

async function chaos(): Promise<boolean> {
  const goal = { duration: 60_000, ...options };
  const { evidence, faults, incidents, ...times } = await storm({
    ...goal,
    workers: 3,
    producers: 2,
    onProgress: console.log,
  });
  const verdicts = check(evidence);
  const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);
  console.table({ ...faults, 'all faults': sum(Object.values(faults)) });
  console.table({
    'seconds of faults': Math.round(times.duration / 1000),
    'seconds to finish afterwards': Math.round(times.recovery / 100) / 10,
    runs: evidence.runs.length,
    'completed steps': evidence.steps.filter(({ state }) => state === 'completed').length,
    'of those, in workflows': evidence.steps.filter(({ state, nodeId }) => state === 'completed' && nodeId)
      .length,
    'handler calls that returned': evidence.entries.filter(({ type }) => type === 'effect').length,
    reclaims: sum(evidence.steps.map(({ reclaims }) => reclaims)),
  });
  console.table(verdicts.map((verdict) => ({ ...verdict, violations: verdict.violations.length })));
  const problems = verdicts.flatMap(({ check: name, examined, violations }) =>
    (examined === 0 ? ['nothing to examine'] : violations.slice(0, 5)).map((text) => `${name}: ${text}`),
  );
  for (const problem of [...incidents, ...problems]) console.log(problem);
  return incidents.length + problems.length === 0;
}

// Exiting, unlike dying of the signal, ends the server and the fleet too.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

const passed = await (options.soak
  ? soak(options.seed, options.duration ?? 1_200_000, options.rate)
  : chaos());
console.log(`Seed ${options.seed} ${passed ? 'passed' : 'FAILED'}.`);
process.exitCode = passed ? 0 : 1;
