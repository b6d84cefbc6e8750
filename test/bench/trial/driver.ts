import { setTimeout as pause } from 'node:timers/promises';
import { APP_WRITE, countRows } from '../engine.js';
import { startDashboard } from '../operators/dashboard.js';
import { median } from '../statistics.js';
import { callsPerRun, jobMaker, range, type Job, type Work } from '../work.js';
import type { Clutter, Footprint, Method } from '../workloads/workload.js';
import { forkProgram, receive } from './program.js';
import type { Subject } from './subject.js';
import type { Measurement, Trial } from './trial.js';

type Of<Type> = Extract<Method, { type: Type }>;

const FILL_BATCH = { jobs: 2000, bytes: 10_000_000 };
const PARKED_PER_CALL = 50_000;
/** A process that has been up for a while has compiled its hot path, so most samples only warm it up. */
const WARM_UP_SHARE = 5;
const RESET_STATISTICS =
  'CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()';

/** Drives any engine through a workload, and throws unless the counts come out exact. */
export class Driver {
  private readonly work: Work;
  private readonly job: (n: number) => Job;
  /** The handler calls that all submitted work should come to. */
  private expected = 0;

  constructor(
    private readonly trial: Trial,
    private readonly subject: Subject,
  ) {
    this.work = trial.workload.work ?? {};
    this.job = jobMaker(this.work);
  }

  async measure(): Promise<Measurement> {
    const { engine, sql, calls } = this.subject;
    await sql.query('CREATE TABLE IF NOT EXISTS app_rows (n int)');
    const measurement = await this.drive(this.trial.workload.method);
    await engine.stop();
    check('handler calls', calls.count, this.expected);
    if (this.work.transactional) check('committed writes', await countRows(sql, 'app_rows'), this.expected);
    return measurement;
  }

  private drive(method: Method): Promise<Measurement> {
    switch (method.type) {
      case 'produce':
        return this.produce(method);
      case 'drain':
        return this.drain(method);
      case 'flow':
        return this.flow(method);
      case 'latency':
        return this.latency();
      case 'footprint':
        return this.footprint(method);
      default:
        throw new Error(`A ${method.type} is timed from outside, with no trial process.`);
    }
  }

  private async produce({ callers, batch, inTransaction }: Of<'produce'>): Promise<Measurement> {
    const { engine } = this.subject;
    const { size } = this.trial;
    // Numbered on from the warm-up's, so that keys stay unique.
    let next = 0;
    const produce = async (count: number) => {
      if (batch) await this.inBatches(count, batch, callers, (jobs) => engine.submitMany(jobs));
      else if (inTransaction) await share(count, callers, () => this.submitInTransaction(this.job(next++)));
      else await share(count, callers, () => engine.submit(this.job(next++)));
      return performance.now();
    };
    await produce(warmUpFor(size));
    const measurement = await this.timed(() => produce(size));
    check('stored jobs', await engine.stored(), warmUpFor(size) + size);
    return measurement;
  }

  private async drain({ processes, clutter, watched }: Of<'drain'>): Promise<Measurement> {
    const { engine, sql } = this.subject;
    if (clutter) await this.addClutter(clutter);
    const { engine: name, url } = this.trial;
    const dashboard = watched && name === 'cyclone' ? await startDashboard(url) : undefined;
    dashboard?.openOverview();
    await this.fill(this.trial.size);
    await sql.query('ANALYZE');
    if (processes) return this.drainInProcesses(processes);
    await engine.beforeWorker?.();
    return this.timed(async () => {
      await engine.startWorker();
      return this.finished();
    }).finally(dashboard?.stop);
  }

  private async drainInProcesses(processes: number): Promise<Measurement> {
    const { calls } = this.subject;
    const workers = range(processes).map((worker) =>
      forkProgram(this.trial.workerProgram, { ...this.trial, worker }),
    );
    for (const worker of workers)
      worker.on('message', (report: { calls?: number }) => calls.add(report.calls ?? 0));
    await Promise.all(workers.map((worker) => receive(worker, 'ready')));
    const stopped = Promise.all(workers.map((worker) => receive(worker, 'stopped')));
    const measurement = await this.timed(() => {
      for (const worker of workers) worker.send('start');
      return this.finished();
    });
    for (const worker of workers) worker.send('stop');
    await stopped;
    return measurement;
  }

  private async flow({ callers, wave = Infinity }: Of<'flow'>): Promise<Measurement> {
    const { engine } = this.subject;
    await engine.beforeWorker?.();
    await engine.startWorker();
    const run = async (count: number): Promise<number> => {
      const runs = Math.min(count, wave);
      this.expected += runs * callsPerRun(this.work);
      await share(runs, callers, (n) => engine.submit(this.job(n)));
      const finishedAt = await this.finished();
      return runs < count ? run(count - runs) : finishedAt;
    };
    await run(warmUpFor(this.trial.size));
    // With no statistics, pg-boss's flows get a plan that is many times slower.
    await this.subject.sql.query('ANALYZE');
    return this.timed(() => run(this.trial.size));
  }

  private async latency(): Promise<Measurement> {
    const { engine, calls } = this.subject;
    await engine.beforeWorker?.();
    await engine.startWorker();
    const samples: number[] = [];
    for (const n of range((WARM_UP_SHARE + 1) * this.trial.size)) {
      // Uneven pauses, so that the calls do not fall in step with an engine's polling.
      await pause(3 + (n % 7));
      this.expected += callsPerRun(this.work);
      const started = performance.now();
      const [reached] = await Promise.all([calls.reach(this.expected), engine.submit(this.job(n))]);
      samples.push(reached - started);
      await this.finished();
    }
    return { value: median(samples.slice(-this.trial.size)) };
  }

  /** This process has migrated the database by now, so the worker's boot is an ordinary one. */
  private async footprint({ of }: Of<'footprint'>): Promise<Measurement> {
    const footprint = await receive<Footprint>(
      forkProgram(this.trial.workerProgram, this.trial),
      'footprint',
    );
    return { value: footprint[of] };
  }

  private async addClutter(clutter: Clutter): Promise<void> {
    const { engine, sql } = this.subject;
    if (clutter.type === 'snapshot') {
      // Never released: it is held until the process ends.
      const client = await sql.connect();
      await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM app_rows');
    } else if (clutter.type === 'finished') {
      await this.fill(clutter.jobs);
      await this.drainInProcesses(1);
      // Months of history would have been vacuumed on the way.
      await sql.query('VACUUM');
    } else {
      const { type } = clutter;
      await this.inBatches(clutter.jobs, PARKED_PER_CALL, 1, (jobs) => engine.park!(jobs, type));
    }
  }

  private async fill(count: number): Promise<void> {
    const batch = Math.min(FILL_BATCH.jobs, Math.ceil(FILL_BATCH.bytes / (this.work.payloadBytes ?? 1)));
    await this.inBatches(count, batch, 2, (jobs) => this.subject.engine.submitMany(jobs));
    this.expected += count;
  }

  private inBatches(count: number, batch: number, callers: number, send: (jobs: Job[]) => Promise<unknown>) {
    return share(Math.ceil(count / batch), callers, (index) => {
      const first = index * batch;
      return send(range(Math.min(batch, count - first)).map((n) => this.job(first + n)));
    });
  }

  private async submitInTransaction(job: Job): Promise<void> {
    const client = await this.subject.sql.connect();
    await client.query('BEGIN');
    await client.query(APP_WRITE, [job.n]);
    await this.subject.engine.submitInTransaction!(job, client);
    await client.query('COMMIT');
    client.release();
  }

  /** When the database first showed all work finished. A query sees the moment it began, however long it takes. */
  private async finished(): Promise<number> {
    await this.subject.calls.reach(this.expected);
    for (;;) {
      const asked = performance.now();
      if (!(await this.subject.engine.busy())) return asked;
      await pause(2);
    }
  }

  /** The rate of an action that does the trial's work and resolves to the time at which it was done. */
  private async timed(action: () => Promise<number>): Promise<Measurement> {
    const { size, workload } = this.trial;
    if (this.trial.profileSql) await this.subject.sql.query(RESET_STATISTICS);
    const walBefore = await this.walPosition();
    const started = performance.now();
    const seconds = ((await action()) - started) / 1000;
    const walBytes = (await this.walPosition()) - walBefore;
    const units = workload.unit === 'runs/s' ? size : size * (this.work.graph?.nodes ?? 1);
    return { value: units / seconds, walBytesPerStep: walBytes / (size * callsPerRun(this.work)) };
  }

  private async walPosition(): Promise<number> {
    const { rows } = await this.subject.sql.query(`SELECT pg_current_wal_insert_lsn() - '0/0' AS bytes`);
    return Number(rows[0].bytes);
  }
}

/** Makes `count` calls, from so many callers that each await one at a time. */
async function share(count: number, callers: number, call: (n: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  await Promise.all(
    range(callers).map(async () => {
      while (next < count) await call(next++);
    }),
  );
}

/** Enough to open the pools and compile the hot path before the clock starts. */
function warmUpFor(size: number): number {
  return Math.floor(size / 20);
}

function check(what: string, actual: number, expected: number): void {
  if (actual !== expected) throw new Error(`There were ${actual} ${what}, not ${expected}.`);
}
