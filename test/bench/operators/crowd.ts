import 'reflect-metadata';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  CycloneClient,
  CycloneModule,
  defineStep,
  defineWorkflow,
  NonRetryableError,
  Step,
  type WorkflowBuilder,
} from 'nestjs-cyclone';
import pg from 'pg';
import { until } from '../../support/until.js';
import { hasRows } from '../engine.js';
import { jobMaker, range, type Job } from '../work.js';

/** Each wave has so many jobs of each of the kinds, and as many five-step runs: 5 million steps in all. */
const HISTORY = { waves: 20, each: 10_000, failEvery: 101 };
/** Of each kind: 1 million in all. */
const WAITING = { available: 45_000, delayed: 5000 };
const FAN_OUT_ITEMS = 100_000;

const A_WEEK_OF_THROUGHPUT = `
  INSERT INTO cyclone_throughput (minute, queue, completed, retried, discarded)
  SELECT date_trunc('minute', now()) - ago * interval '1 minute', queue, 100, 1, 1
  FROM generate_series(1, 7 * 24 * 60) ago, (SELECT DISTINCT queue FROM cyclone_kinds) queues
  ON CONFLICT DO NOTHING`;

const kinds = range(20).map((n) => defineStep<Job, void>(`kind${n}`, { queue: `queue${n % 5}` }));
const Node = kinds[0]!;
const chain = defineWorkflow('chain', (w: WorkflowBuilder<Job>) => {
  let last = w.step('first', Node, w.input);
  for (const n of range(4)) last = w.step(`node-${n}`, Node, w.input, { after: [last] });
});
const fanOut = defineWorkflow(
  'fan-out',
  (w: WorkflowBuilder<Job[]>) => void w.forEach('each', w.input, Node),
);

export interface Crowd {
  url: string;
  /** The runs that reads ask about. */
  ids: { RUN: string; FAN_OUT: string };
}

/** Fills a database by running the work, so that its rows are what the engine writes. It leaves no worker. */
export async function layDownCrowd(url: string, scale: number): Promise<Crowd> {
  @Module({
    imports: [
      CycloneModule.forRoot({ database: url }),
      CycloneModule.forFeature({ workflows: [chain, fanOut] }),
    ],
    providers: kinds.map(handlerFor),
  })
  class App {}

  const app = await NestFactory.createApplicationContext(App, { logger: false, abortOnError: false });
  const cyclone = app.get(CycloneClient);
  const sql = new pg.Pool({ connectionString: url });
  const job = jobMaker({});
  const jobs = (count: number) => range(Math.ceil(count * scale)).map(job);
  try {
    for (const _wave of range(HISTORY.waves)) {
      for (const kind of kinds) await cyclone.enqueueMany(kind, jobs(HISTORY.each));
      await Promise.all(jobs(HISTORY.each).map(() => cyclone.submit(chain, job(1))));
      await until(async () => !(await hasRows(sql, 'cyclone_live_steps')), { timeout: 120_000 });
    }
    await cyclone.drain();

    for (const kind of kinds) {
      await cyclone.enqueueMany(kind, jobs(WAITING.available));
      await cyclone.enqueueMany(kind, jobs(WAITING.delayed), { delay: '1d' });
    }
    const [completed] = await cyclone.runs.list({ name: 'chain', state: 'completed', limit: 1 });
    const items = jobs(FAN_OUT_ITEMS).map(({ n }) => ({ n, key: '', text: '' }));
    const underWay = await cyclone.submit(fanOut, items);
    await sql.query(A_WEEK_OF_THROUGHPUT);
    await sql.query('VACUUM ANALYZE');
    return { url, ids: { RUN: completed!.id, FAN_OUT: underWay.id } };
  } finally {
    await Promise.all([app.close(), sql.end()]);
  }
}

function handlerFor(kind: typeof Node) {
  @Injectable()
  class Handler {
    @Step(kind)
    run({ n }: Job) {
      if (n % HISTORY.failEvery === 0) throw new NonRetryableError('This job always fails');
    }
  }
  return Handler;
}
