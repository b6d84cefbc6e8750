// `npm run bench`: Cyclone and its peers on the same workloads, side by side in one run.
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import type { EngineName } from './engine.js';
import { Laboratory } from './laboratory.js';
import { parseOptions, USAGE, type Options } from './options.js';
import { hasRedis } from './redis.js';
import { writeFigures } from './report/document.js';
import { formatFigure, type Row } from './report/results.js';
import { table } from './report/table.js';
import { range } from './work.js';
import { baselinesOf, GROUPS, scaled } from './workloads/index.js';
import type { Workload } from './workloads/workload.js';

// Exiting, unlike dying of the signal, stops the servers and deletes their files.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

try {
  const options = parseOptions();
  if (options.help) console.log(USAGE);
  else await benchmark(options);
} catch (error) {
  console.error(`${(error as Error).message}\nSee npm run bench -- --help`);
  process.exit(1);
}

async function benchmark(options: Options): Promise<void> {
  if (options.engines.includes('bullmq-redis') && !hasRedis()) {
    console.error('redis-server is not installed, so BullMQ on Redis is left out.');
    options.engines = options.engines.filter((engine) => engine !== 'bullmq-redis');
  }

  const laboratory = await Laboratory.open(options);
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const conditions = `Median of ${options.rounds}, on ${machine}, Node ${process.versions.node}, ${await laboratory.describeServer()}.`;
  const rows: Row[] = [];
  for (const workload of [...baselinesOf(options.workloads), ...options.workloads]) {
    rows.push(await measure(laboratory, workload, options));
  }
  await laboratory.close();

  const anyVoid = rows.some((row) => Object.values(row.rounds).includes('void'));
  for (const [group, workloads] of Object.entries(GROUPS)) {
    const own = rows.filter((row) => workloads.some(({ name }) => name === row.workload.name));
    if (own.length === 0) continue;
    const figures = `${table(own, rows)}\n\n${conditions}`;
    console.log(`\n${figures}`);
    if (options.write && !anyVoid && workloads.every((workload) => options.workloads.includes(workload))) {
      await writeFigures(join(import.meta.dirname, '../../docs'), group, own, figures);
    }
  }
  if (anyVoid) throw new Error(`Some trials were void${options.write ? ', so nothing was written' : ''}.`);
}

/** The engines alternate within each round, so that a drift in the machine's speed touches all alike. */
async function measure(laboratory: Laboratory, workload: Workload, options: Options): Promise<Row> {
  const row: Row = { workload, rounds: {} };
  for (const _round of range(options.rounds)) {
    for (const [engine, fullSize] of Object.entries(workload.sizes) as [EngineName, number][]) {
      const earlier = row.rounds[engine] ?? [];
      if (!options.engines.includes(engine) || earlier === 'void') continue;
      const trial = scaled(workload, fullSize, options.scale);
      try {
        const measurement = await laboratory.run(engine, trial.workload, trial.size);
        row.rounds[engine] = [...earlier, measurement];
        console.error(`${workload.name}, ${engine}: ${formatFigure(measurement.value)} ${workload.unit}`);
      } catch (error) {
        row.rounds[engine] = 'void';
        console.error(`${workload.name}, ${engine}: void, as ${(error as Error).message}`);
      }
    }
  }
  return row;
}
