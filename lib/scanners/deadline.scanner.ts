import { DEADLINE_FAILURE } from '../run/control.js';
import type { Runtime } from '../runtime/runtime.js';
import { DEADLINE_DUE, overdueJobs } from '../store/runs/timers.js';
import { endSteps } from '../store/steps/halt-steps.js';
import type { Scanner } from './scanner.js';

const BATCH = 1000;

/** Fails plain jobs that are past their deadline. A workflow run's deadline is one of its timers. */
export function deadlineScanner(runtime: Runtime): Scanner {
  return {
    name: 'deadline',
    nextDue: DEADLINE_DUE,
    async scan() {
      const ended = await endSteps(runtime.db, overdueJobs(BATCH), {
        state: 'discarded',
        error: DEADLINE_FAILURE,
      });
      if (ended.length === 0) return false;
      const news = runtime.news();
      for (const { runId, kind } of ended) news.addFinished(runId, kind, 'failed', DEADLINE_FAILURE);
      news.addHalt({ type: 'stop' });
      runtime.hints.publish(news);
      return true;
    },
  };
}
