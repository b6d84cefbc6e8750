import type { OutcomeCounts } from '../store/queries/throughput.js';

/** Outcomes of attempts, counted by queue. */
export class OutcomeTally {
  readonly byQueue = new Map<string, OutcomeCounts>();

  of(queue: string): OutcomeCounts {
    return this.byQueue.getOrInsertComputed(queue, () => ({ completed: 0, retried: 0, discarded: 0 }));
  }

  add(other: OutcomeTally): void {
    for (const [queue, { completed, retried, discarded }] of other.byQueue) {
      const counts = this.of(queue);
      counts.completed += completed;
      counts.retried += retried;
      counts.discarded += discarded;
    }
  }
}
