import { setTimeout as pause } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import pg from 'pg';
import type { Engine, OpenEngine } from '../engine.js';
import { jobSchema, type Job } from '../work.js';
import type { Trial } from './trial.js';

/** Counts handler calls. */
class Calls {
  count = 0;
  private awaited?: { count: number; resolve: (time: number) => void };

  add(calls: number): void {
    this.count += calls;
    if (!this.awaited || this.count < this.awaited.count) return;
    this.awaited.resolve(performance.now());
    this.awaited = undefined;
  }

  /** Resolves to the time at which the count got there. */
  reach(count: number): Promise<number> {
    return new Promise((resolve) => {
      this.awaited = { count, resolve };
      this.add(0);
    });
  }
}

/** An engine, opened for a trial. */
export interface Subject {
  engine: Engine;
  sql: pg.Pool;
  calls: Calls;
}

export async function openSubject({ engine: name, workload, url, sqlUrl, adapter }: Trial): Promise<Subject> {
  const { work = {}, method } = workload;
  const sql = new pg.Pool({ connectionString: sqlUrl, max: 16 });
  const calls = new Calls();
  // Cyclone takes the schema as an option. With the others, it is the handler's job.
  const schema = work.validated && name !== 'cyclone' ? await jobSchema() : undefined;

  function handle(job: Job): void | Promise<void> {
    if (work.handlerMs) return pause(work.handlerMs).then(() => calls.add(1));
    schema?.parse(job);
    calls.add(1);
    if (work.failEvery && job.n % work.failEvery === 0) throw new Error('This job always fails');
  }

  const open: OpenEngine = (await import(pathToFileURL(adapter).href)).default;
  const engine = await open({ url, work, idle: method.type === 'latency', sql, handle });
  return { engine, sql, calls };
}
