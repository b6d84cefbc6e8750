import { Loop } from '../runtime/loop.js';
import type { Runtime } from '../runtime/runtime.js';
import { writeProgress } from '../store/steps/leases.js';
import type { Json } from '../values/payload.js';
import type { HeldStep } from './capacity.js';
import type { Holdings } from './holdings.js';

const INTERVAL = 100;

/** Writes the latest `ctx.progress` of each running step, however often its handler reports. */
export class ProgressWriter {
  readonly loop: Loop;
  readonly #latest = new Map<HeldStep, Json>();

  constructor(runtime: Runtime, holdings: Holdings) {
    this.loop = new Loop('Writing progress', runtime.log, async () => {
      const reports = [...this.#latest].filter(([step]) => holdings.steps.has(step));
      this.#latest.clear();
      if (reports.length > 0) await writeProgress(runtime.db, reports);
      return Infinity;
    });
  }

  report(step: HeldStep, value: Json): void {
    this.#latest.set(step, value);
    this.loop.wake(INTERVAL);
  }
}
