import type { OpenEngine } from '../engine.js';
import { range, type Job } from '../work.js';

/** Handlers back to back with no database: the most that a concurrency allows, given how late timers fire. */
const open: OpenEngine = async ({ work, handle }) => {
  const jobs: Job[] = [];
  let running = 0;

  async function slot() {
    running += 1;
    while (jobs.length > 0) await handle(jobs.pop()!);
    running -= 1;
  }

  return {
    submit: async (job) => jobs.push(job),
    submitMany: async (more) => jobs.push(...more),
    startWorker: async () => range(work.concurrency ?? 1).forEach(() => void slot()),
    stored: async () => jobs.length,
    busy: async () => running > 0,
    stop: async () => {},
  };
};

export default open;
