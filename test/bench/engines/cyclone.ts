import 'reflect-metadata';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  CycloneClient,
  CycloneModule,
  defineStep,
  defineWorkflow,
  Step,
  type StepContext,
  type WorkflowBuilder,
} from 'nestjs-cyclone';
import { APP_WRITE, countRows, hasRows, type OpenEngine, type Setup } from '../engine.js';
import { jobSchema, KEY_LIMIT, kindCount, layersOf, range, routeOf, type Job, type Work } from '../work.js';

type JobStep = Awaited<ReturnType<typeof declareStep>>;
type RunInput = Job & { items: Job[] };

/** Parked jobs are older than the measured ones. */
const UNFINISHED_JOB = `(SELECT kind, state FROM cyclone_live_steps ORDER BY run_id DESC LIMIT 1) newest
  WHERE kind LIKE 'job%' AND state <> 'scheduled'`;

/** Cyclone as an app would use it, on default settings. Only the worker's start is put off, to fill a queue. */
const open: OpenEngine = async (setup) => {
  const { url, work, sql } = setup;
  // An app with such steps has loaded it long before its worker starts.
  if (work.transactional) await import('typeorm');
  const steps = await Promise.all(range(kindCount(work)).map((n) => declareStep(work, n)));
  const first = steps[0]!;
  const providers = steps.map((step) => handlerFor(step, setup));
  const workflow =
    work.graph && defineWorkflow('graph', (w: WorkflowBuilder<RunInput>) => draw(w, first, work.graph!));

  @Module({
    imports: [
      CycloneModule.forRoot({
        database: url,
        worker: { autoStart: false, ...(work.concurrency && { concurrency: work.concurrency }) },
      }),
      ...(workflow ? [CycloneModule.forFeature({ workflows: [workflow] })] : []),
    ],
    providers,
  })
  class App {}

  const app = await boot(App, work.failEvery !== undefined);
  const cyclone = app.get(CycloneClient);

  function submit(job: Job) {
    if (workflow) {
      const { shape, nodes } = work.graph!;
      return cyclone.submit(workflow, {
        ...job,
        items: shape === 'fan-out' ? range(nodes).map(() => job) : [],
      });
    }
    const step = steps[job.n % steps.length]!;
    if (work.key === 'sequence') return cyclone.enqueue(step, job, { sequenceKey: job.key });
    if (work.key === 'unique') return cyclone.enqueue(step, job, { uniqueKey: job.key });
    return cyclone.enqueue(step, job);
  }

  return {
    submit,
    submitMany: (jobs) =>
      workflow || work.mixed || work.key ? Promise.all(jobs.map(submit)) : cyclone.enqueueMany(first, jobs),
    submitInTransaction: (job, tx) => cyclone.enqueue(first, job, { tx }),
    park: (jobs, as) =>
      as === 'delayed' ? cyclone.enqueueMany(first, jobs, { delay: '1d' }) : produce(url, jobs),
    startWorker: async () => cyclone.start(),
    stored: () => countRows(sql, 'cyclone_steps'),
    busy: () => hasRows(sql, workflow ? `cyclone_workflow_runs WHERE state = 'running'` : UNFINISHED_JOB),
    stop: () => app.close(),
  };
};

export default open;

/** `silent` where jobs are meant to fail, as the peers log nothing of theirs either. */
function boot(module: new () => object, silent = false) {
  return NestFactory.createApplicationContext(module, {
    logger: silent ? false : ['error'],
    abortOnError: false,
  });
}

/** Enqueues from an app of its own a kind that no worker serves. */
async function produce(url: string, jobs: Job[]) {
  const Unserved = defineStep<Job, void>('unserved');

  @Module({ imports: [CycloneModule.forRoot({ database: url, declare: [Unserved] })] })
  class Producer {}

  const app = await boot(Producer);
  await app.get(CycloneClient).enqueueMany(Unserved, jobs);
  await app.close();
}

async function declareStep(work: Work, n: number) {
  const { kind, queue, priority } = routeOf(work, n);
  return defineStep<Job, void>(kind, {
    ...(work.mixed && { queue, priority }),
    ...(work.validated && { input: await jobSchema() }),
    ...(work.failEvery && { retry: { attempts: 1 } }),
    ...(work.key === 'limit' && { concurrency: { limit: KEY_LIMIT, key: 'key' } }),
    ...(work.transactional && { transactional: true }),
  });
}

function handlerFor(step: JobStep, { work, handle }: Setup) {
  @Injectable()
  class Handler {
    @Step(step)
    run(job: Job, ctx: StepContext) {
      return work.transactional ? ctx.manager.query(APP_WRITE, [job.n]).then(() => handle(job)) : handle(job);
    }
  }
  return Handler;
}

function draw(w: WorkflowBuilder<RunInput>, Node: JobStep, graph: NonNullable<Work['graph']>) {
  if (graph.shape === 'fan-out') {
    const items = w.forEach('items', w.input.get('items'), Node);
    const job = { n: w.input.get('n'), key: w.input.get('key'), text: w.input.get('text') };
    w.step('join', Node, job, { after: [items] });
    return;
  }
  let after = [w.step('first', Node, w.input)];
  for (const [layer, width] of layersOf(graph).slice(1).entries()) {
    after = range(width).map((n) => w.step(`node-${layer}-${n}`, Node, w.input, { after }));
  }
}
