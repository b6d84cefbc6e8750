import { FlowProducer, Queue, Worker, type FlowJob, type Job as BullJob } from 'bullmq';
import type { Engine, Setup } from '../engine.js';
import { range, type Job } from '../work.js';

const QUEUE = 'jobs';

/** Flows are trees, so the first node of a diamond is a job that adds the flow of the rest. */
export default async function open(
  { url, work, handle }: Setup,
  connection: object = { url },
): Promise<Engine> {
  const queue = new Queue(QUEUE, { connection });
  await queue.waitUntilReady();
  const flows = new FlowProducer({ connection });
  const worker = new Worker(QUEUE, run, { connection, concurrency: 32, autorun: false });
  await Promise.all([flows.waitUntilReady(), worker.waitUntilReady()]);

  const node = (data: Job, children?: FlowJob[]): FlowJob => ({
    name: 'node',
    queueName: QUEUE,
    data,
    children,
  });
  const chain = (data: Job, length: number): FlowJob =>
    node(data, length > 1 ? [chain(data, length - 1)] : undefined);
  const join = (data: Job, width: number) =>
    node(
      data,
      range(width).map(() => node(data)),
    );

  async function run({ name, data }: BullJob<Job>) {
    await handle(data);
    if (name === 'first' && work.graph) await flows.add(join(data, work.graph.nodes - 2));
  }

  return {
    submit(job) {
      if (work.graph?.shape === 'deep') return flows.add(chain(job, work.graph.nodes));
      if (work.graph?.shape === 'fan-out') return flows.add(join(job, work.graph.nodes));
      return queue.add('first', job);
    },
    submitMany: (jobs) => queue.addBulk(jobs.map((data) => ({ name: 'first', data }))),
    startWorker: async () => void worker.run(),
    stored: () => queue.getWaitingCount(),
    busy: async () => (await queue.getActiveCount()) > 0,
    stop: () => Promise.all([worker.close(), flows.close(), queue.close()]),
  };
}
