import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { until } from '../support/until.js';
import { BANK_TOTAL, gatherEvidence, WORKING_TABLES, type Evidence } from './evidence.js';
import { Saboteur } from './faults.js';
import { Fleet, type FleetOptions } from './fleet.js';
import { Random } from './random.js';

export interface StormOptions extends Pick<FleetOptions, 'seed' | 'workers' | 'producers' | 'rate'> {
  /** The storm lasts until it has reached all three. */
  duration: number;
  faults: number;
  steps: number;
  /** Milliseconds between faults, on average. Without it there are none. */
  gap?: number;
  onProgress?: (line: string) => void;
}

export interface Aftermath {
  evidence: Evidence;
  faults: Record<string, number>;
  incidents: string[];
  /** Milliseconds of faults, and then until all work had finished. */
  duration: number;
  recovery: number;
}

const LEASE = 2000;
/** Once faults stop, all work must finish in this time. */
const RECOVERY_BOUND = 90_000;
const STEPS_DONE = `SELECT count(*) FROM cyclone_finished_steps WHERE state = 'completed' AND attempts > 0`;
const UNFINISHED = `SELECT (SELECT count(*) FROM cyclone_workflow_runs WHERE finished_at IS NULL)
  + ${WORKING_TABLES.map((table) => `(SELECT count(*) FROM ${table})`).join(' + ')}`;

/** Runs the mix under faults, lets it finish, and gathers the evidence. */
export async function storm(options: StormOptions): Promise<Aftermath> {
  const { seed, workers, producers, rate } = options;
  const journals = await mkdtemp(join(tmpdir(), 'cyclone-chaos-'));
  const fleet = await Fleet.start({ seed, workers, producers, rate, lease: LEASE, journals });
  try {
    const random = new Random(String(seed));
    const saboteur = new Saboteur(fleet, random);
    const totals: number[] = [];
    const start = performance.now();
    let over = false;
    const watching = watch(fleet, saboteur, totals, options).finally(() => (over = true));
    while (options.gap !== undefined) {
      await pause(random.between(0, 2 * options.gap));
      if (over) break;
      saboteur.strike();
    }
    await watching;
    await saboteur.whenOver();
    if (options.gap !== undefined)
      fleet.incidents.push(...saboteur.untried.map((name) => `Never struck: ${name}`));
    const calm = performance.now();
    await finishWork(fleet);
    const recovery = performance.now() - calm;
    await Promise.all(fleet.withRole('worker').map((worker) => worker.stop('SIGTERM')));
    totals.push(await fleet.number(BANK_TOTAL));
    const evidence = await gatherEvidence(fleet.pool, journals, totals);
    return {
      evidence,
      faults: saboteur.counts,
      incidents: fleet.incidents,
      duration: calm - start,
      recovery,
    };
  } finally {
    await fleet.dispose();
    await rm(journals, { recursive: true });
  }
}

/** Reads the bank's total twice a second, until the storm has done enough or a process has crashed. */
async function watch(fleet: Fleet, saboteur: Saboteur, totals: number[], goal: StormOptions): Promise<void> {
  const start = performance.now();
  let steps = 0;
  for (let round = 1; fleet.incidents.length === 0; round++) {
    await pause(500);
    // Faults strike these reads too.
    await fleet.number(BANK_TOTAL).then(
      (total) => totals.push(total),
      () => {},
    );
    const elapsed = performance.now() - start;
    if (round % 20 === 0) {
      steps = await fleet.number(STEPS_DONE).catch(() => steps);
      goal.onProgress?.(`${Math.round(elapsed / 1000)} s: ${saboteur.total} faults, ${steps} steps`);
    }
    if (elapsed >= goal.duration && saboteur.total >= goal.faults && steps >= goal.steps) return;
  }
}

async function finishWork(fleet: Fleet): Promise<void> {
  await Promise.all(fleet.withRole('producer').map((producer) => producer.stop('SIGTERM')));
  await fleet.pool.query(`UPDATE cyclone_schedules SET paused_at = now()`);
  const isDone = async () => (await pause(100, true)) && (await fleet.number(UNFINISHED)) === 0;
  await until(isDone, { timeout: RECOVERY_BOUND, message: 'all work to finish' }).catch(
    async (error: unknown) => {
      const { rows } = await fleet.pool.query(
        `SELECT row_to_json(s)::text FROM cyclone_live_steps s LIMIT 10`,
      );
      fleet.incidents.push([String(error), ...rows.flatMap(Object.values)].join('\n    '));
    },
  );
}
