import { randomUUID } from 'node:crypto';
import { DBOS } from '@dbos-inc/dbos-sdk';
import { enqueueWorkflows, prepareEnqueuedWorkflow } from '@dbos-inc/dbos-sdk/eventreceiver';
import { countRows, hasRows, type Engine, type Setup } from '../engine.js';
import { layersOf, range, type Job } from '../work.js';

const QUEUE = 'jobs';

/** A job is a workflow of no steps. Queued, a run waits for a worker; direct, it starts in the caller's process. */
export default async function open({ url, work, sql, handle }: Setup, direct = false): Promise<Engine> {
  const layers = work.graph && layersOf(work.graph);
  const workflow = DBOS.registerWorkflow(
    async (job: Job) => {
      if (!layers) return handle(job);
      for (const width of layers) {
        await Promise.all(range(width).map(() => DBOS.runStep(async () => handle(job), { name: 'node' })));
      }
    },
    { name: 'run' },
  );

  async function launch(listenQueues: string[]) {
    DBOS.setConfig({
      name: 'bench',
      applicationVersion: 'bench',
      systemDatabaseUrl: url,
      systemDatabasePoolSize: 10,
      runAdminServer: false,
      logLevel: 'error',
      listenQueues,
    });
    await DBOS.launch();
  }
  await launch([]);
  await DBOS.registerQueue(QUEUE, { workerConcurrency: 500, minPollingIntervalMs: 10 });

  return {
    submit: (job) => DBOS.startWorkflow(workflow, direct ? {} : { queueName: QUEUE })(job),
    async submitMany(jobs) {
      const prepare = (job: Job) =>
        prepareEnqueuedWorkflow(workflow, [job], { queueName: QUEUE, workflowID: randomUUID() });
      return enqueueWorkflows(await Promise.all(jobs.map(prepare)));
    },
    // The queues to serve are fixed at launch.
    beforeWorker: () => DBOS.shutdown(),
    startWorker: () => launch([QUEUE]),
    stored: () => countRows(sql, 'dbos.workflow_status'),
    busy: () => hasRows(sql, `dbos.workflow_status WHERE status IN ('ENQUEUED', 'PENDING')`),
    stop: () => DBOS.shutdown(),
  };
}
