import { retryDelay, sleep } from '../runtime/loop.js';
import { isLockTimeout } from '../store/connection/failures.js';

/**
 * Whoever waits for a table's lock makes all later statements queue behind it. So `attempt` should give up
 * quickly, and this tries it again, for `patience` milliseconds, with pauses in which the queue empties.
 */
export async function lockPatiently<T>(patience: number, attempt: () => Promise<T>): Promise<T> {
  const until = performance.now() + patience;
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isLockTimeout(error) || performance.now() > until) throw error;
      await sleep(retryDelay(tries));
    }
  }
}
