import { setTimeout as pause } from 'node:timers/promises';
import { PgBoss, type Db, type FlowJob, type Job as BossJob, type JobResult } from 'pg-boss';
import { APP_WRITE, countRows, hasRows, type OpenEngine } from '../engine.js';
import { KEY_LIMIT, kindCount, layersOf, range, routeOf, type Job, type Work } from '../work.js';

type Batch = BossJob<Job & { stage?: number }>[];

const POLICIES = { sequence: 'key_strict_fifo', unique: 'exclusive', limit: 'standard' };
const FIRST_QUEUE = 'queue0';

/** A chain is each batch inserting its successors, which is faster than a flow. Other graphs are flows. */
const open: OpenEngine = async ({ url, work, sql, handle }) => {
  const boss = new PgBoss({ connectionString: url, useListenNotify: true });
  boss.on('error', console.error);
  await boss.start();
  const queues = new Set(range(kindCount(work)).map((n) => routeOf(work, n).queue));
  for (const queue of queues) {
    await boss.createQueue(queue, { notify: true, retryLimit: 0, policy: POLICIES[work.key ?? 'limit'] });
  }
  const flow = work.graph?.shape === 'deep' ? undefined : work.graph;
  let loops: Promise<void>[] = [];
  let stopping = false;

  const optionsOf = (job: Job) => ({
    priority: routeOf(work, job.n).priority,
    ...(work.key && (work.key === 'limit' ? { group: { id: job.key } } : { singletonKey: job.key })),
  });

  async function runBatch(batch: Batch, tx?: Db) {
    for (const { data } of batch) {
      if (tx) await tx.executeSql(APP_WRITE, [data.n]);
      await handle(data);
    }
    if (work.graph?.shape !== 'deep') return;
    const next = batch
      .map(({ data }) => ({ data: { ...data, stage: (data.stage ?? 0) + 1 } }))
      .filter(({ data }) => data.stage < work.graph!.nodes);
    if (next.length > 0) await boss.insert(FIRST_QUEUE, next);
  }

  async function runEach(batch: Batch): Promise<JobResult[]> {
    const outcomes = await Promise.allSettled(batch.map(async ({ data }) => handle(data)));
    return outcomes.map((outcome, n) => ({
      id: batch[n]!.id,
      ...(outcome.status === 'fulfilled'
        ? { status: 'completed' }
        : { status: 'failed', output: outcome.reason }),
    }));
  }

  /** Its workers take one job at a time only by polling, so this fetches in batches and completes each job alone. */
  async function runApart() {
    const client = await sql.connect();
    const db: Db = { executeSql: (text, values) => client.query(text, values) };
    while (!stopping) {
      const batch: Batch = await boss.fetch(FIRST_QUEUE, { batchSize: 50 });
      for (const job of batch) {
        await client.query('BEGIN');
        await runBatch([job], db);
        await boss.complete(FIRST_QUEUE, job.id, undefined, { db });
        await client.query('COMMIT');
      }
      if (batch.length === 0) await pause(20);
    }
    client.release();
  }

  async function resolveFlows() {
    while (!stopping) {
      await boss.resolveFlow();
      await pause(20);
    }
  }

  return {
    submit: (job) =>
      flow ? boss.flow(flowOf(flow, job)) : boss.send(routeOf(work, job.n).queue, job, optionsOf(job)),
    async submitMany(jobs) {
      for (const [queue, group] of Map.groupBy(jobs, (job) => routeOf(work, job.n).queue)) {
        await boss.insert(
          queue,
          group.map((data) => ({ data, ...optionsOf(data) })),
        );
      }
    },
    submitInTransaction: (job, client) =>
      boss.send(FIRST_QUEUE, job, { db: { executeSql: (text, values) => client.query(text, values) } }),
    async startWorker() {
      if (work.apart) return void (loops = range(9).map(runApart));
      const options = {
        localConcurrency: 2,
        batchSize: 2000,
        burstWhenBatchFull: true,
        pollingIntervalSeconds: 0.5,
        notifyPollingIntervalSeconds: 0.5,
        // A batch holds at most one job of a key, and only a full batch is followed at once by the next.
        ...(work.key && { batchSize: 250 }),
        ...(work.key === 'limit' && { groupConcurrency: KEY_LIMIT }),
      };
      for (const queue of queues) {
        if (work.failEvery) await boss.work(queue, { ...options, perJobResults: true }, runEach);
        else if (work.transactional) await boss.work(queue, { ...options, transactional: true }, runBatch);
        else await boss.work(queue, options, (batch: Batch) => runBatch(batch));
      }
      if (flow) loops = [resolveFlows()];
    },
    stored: () => countRows(sql, 'pgboss.job'),
    busy: () => hasRows(sql, `pgboss.job WHERE state < 'completed'`),
    async stop() {
      stopping = true;
      await Promise.all(loops);
      await boss.stop();
    },
  };
};

export default open;

function flowOf(graph: NonNullable<Work['graph']>, data: Job): FlowJob[] {
  const refs = layersOf(graph).map((width, layer) => range(width).map((n) => `${layer}-${n}`));
  return refs.flatMap((nodes, layer) =>
    nodes.map((ref) => ({ ref, name: FIRST_QUEUE, data, dependsOn: refs[layer - 1] })),
  );
}
