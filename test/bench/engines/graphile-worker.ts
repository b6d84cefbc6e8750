import { Logger, makeWorkerUtils, run, type Runner, type Task } from 'graphile-worker';
import { countRows, hasRows, type OpenEngine } from '../engine.js';
import { kindCount, range, routeOf, type Job } from '../work.js';

type Payload = Job & { stage?: number };

const JOBS = 'graphile_worker._private_jobs';

/** It has no workflows, so in a chain each job adds the next. Its named queues run one job at a time. */
const open: OpenEngine = async ({ url, work, idle, sql, handle }) => {
  const logger = new Logger(() => () => {});
  const utils = await makeWorkerUtils({ connectionString: url, maxPoolSize: 10, logger });
  await utils.migrate();
  let runner: Runner | undefined;

  const task: Task = async (payload, helpers) => {
    const job = payload as Payload;
    await handle(job);
    if (!work.graph) return;
    const stage = (job.stage ?? 0) + 1;
    if (stage < work.graph.nodes) await helpers.addJob('job0', { ...job, stage });
  };

  function specOf(job: Job) {
    const { kind, priority } = routeOf(work, job.n);
    return {
      identifier: kind,
      payload: job,
      priority,
      maxAttempts: work.failEvery ? 1 : undefined,
      queueName: work.key === 'sequence' ? job.key : undefined,
      jobKey: work.key === 'unique' ? job.key : undefined,
    };
  }

  // A sequence's next job waits for the last one's completion, which a delay would only hold up.
  const batchDelay = work.key === 'sequence' ? 0 : 50;
  const batching = {
    localQueue: { size: 2000 },
    completeJobBatchDelay: batchDelay,
    failJobBatchDelay: batchDelay,
  };

  return {
    submit(job) {
      const { identifier, payload, ...spec } = specOf(job);
      return utils.addJob(identifier, payload, spec);
    },
    submitMany: (jobs) => utils.addJobs(jobs.map(specOf)),
    submitInTransaction: (job, client) => client.query(`SELECT graphile_worker.add_job('job0', $1)`, [job]),
    async startWorker() {
      runner = await run({
        logger,
        noHandleSignals: true,
        parsedCronItems: [],
        taskList: Object.fromEntries(range(kindCount(work)).map((n) => [routeOf(work, n).kind, task])),
        preset: {
          worker: { connectionString: url, concurrentJobs: 24, maxPoolSize: 10, ...(!idle && batching) },
        },
      });
    },
    stored: () => countRows(sql, JOBS),
    busy: () => hasRows(sql, `${JOBS} WHERE locked_at IS NOT NULL`),
    async stop() {
      await runner?.stop();
      await utils.release();
    },
  };
};

export default open;
