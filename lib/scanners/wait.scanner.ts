import { BATCH_ROWS } from '../runtime/batcher.js';
import type { Runtime } from '../runtime/runtime.js';
import { dueRuns, promoteDueSteps, WAIT_DUE } from '../store/runs/timers.js';
import { runScan } from './run-scan.js';
import type { Scanner } from './scanner.js';

/** Ends all waiting for a time: steps' delays and retries, and runs' delays, sleeps, timeouts and deadlines. */
export function waitScanner(runtime: Runtime): Scanner {
  const wakeRuns = runScan(runtime, dueRuns);
  return {
    name: 'wait',
    nextDue: WAIT_DUE,
    async scan() {
      const promoted = await promoteDueSteps(runtime.db, BATCH_ROWS);
      if (promoted.length > 0) {
        const news = runtime.news();
        for (const hint of promoted) news.addWork(hint);
        runtime.hints.publish(news);
      }
      return (await wakeRuns()) || promoted.length > 0;
    },
  };
}
