import { Loop } from '../runtime/loop.js';
import { OutcomeTally } from '../runtime/outcome-tally.js';
import type { Runtime } from '../runtime/runtime.js';
import { addThroughput } from '../store/queries/throughput.js';

const INTERVAL = 3000;

/** Gathers this worker's outcomes and adds them to the statistics, so that no chart has to scan history. */
export class ThroughputWriter {
  readonly #loop: Loop;
  #unwritten = new OutcomeTally();

  constructor(private readonly runtime: Runtime) {
    this.#loop = new Loop('Recording throughput', runtime.log, () => this.#write());
  }

  add(outcomes: OutcomeTally): void {
    this.#unwritten.add(outcomes);
    this.#loop.wake(INTERVAL);
  }

  async stop(): Promise<void> {
    await this.#loop.runNow();
    await this.#loop.stop();
  }

  /** Counts whose write fails are dropped: it may have committed, and a gap misleads less than a spike. */
  async #write(): Promise<number> {
    const { byQueue } = this.#unwritten;
    this.#unwritten = new OutcomeTally();
    if (byQueue.size > 0) await addThroughput(this.runtime.db, byQueue);
    return Infinity;
  }
}
