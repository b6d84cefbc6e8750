import { setImmediate as nextTurn } from 'node:timers/promises';
import type { EngineDriver } from '../../lib/client/services.js';
import type { Engine } from '../../lib/engine.js';
import { isFinal } from '../../lib/run/run.js';
import { leaveWorkers } from '../../lib/store/fleet/workers.js';
import { readStatus } from '../../lib/store/runs/read-status.js';

/** Runs the real worker and scanners, but only while the test asks for it. */
export class Driver implements EngineDriver {
  private users = 0;
  private startedHere = false;
  private crashes = 0;
  private recovered: Promise<void> = Promise.resolve();

  constructor(private readonly engine: Engine) {}

  runUntilIdle(): Promise<void> {
    return this.working(() => this.settle());
  }

  /** Stops at each due time on the way, since what happens there may set an earlier timer than the next. */
  advance(milliseconds: number): Promise<void> {
    const { engine } = this;
    const { clock } = engine.runtime;
    // The process's reading of the clock is rounded up.
    const moveTo = async (time: number): Promise<void> => {
      await engine.advanceClock(Math.max(0, time - clock.now()) + 1);
      await this.settle();
    };
    return this.working(async () => {
      await this.settle();
      const end = clock.now() + milliseconds;
      let visited: number | undefined;
      for (
        let due = await engine.nextDueAt();
        due !== undefined && due < end && due !== visited;
        due = await engine.nextDueAt()
      ) {
        await moveTo((visited = due));
      }
      await moveTo(end);
    });
  }

  /** A test that awaits a result wants the run to go on. */
  async aroundWait<T>(runId: string, wait: () => Promise<T>): Promise<T> {
    const [status] = await readStatus(this.engine.runtime.calls, [runId]);
    return status && isFinal(status.state) ? wait() : this.working(wait);
  }

  /** Loses the worker's lease as a kill would: no outcome of a running step is written, and the sweep takes over. */
  crash(): void {
    const { worker, runtime, scanners } = this.engine;
    const workerId = worker?.membership.id;
    if (!worker || workerId === undefined) return;
    this.crashes += 1;
    worker.membership.holdsAt(Infinity);
    this.recovered = this.recovered.then(async () => {
      await leaveWorkers(runtime.db, workerId);
      await scanners.find(({ name }) => name === 'recovery')?.loop.runNow();
    });
    // `settle` reports a failure, if anything is waiting for one.
    this.recovered.catch(() => {});
  }

  private async settle(): Promise<void> {
    for (;;) {
      const crashes = this.crashes;
      await this.recovered;
      while (this.engine.worker && this.engine.worker.membership.id === undefined) await nextTurn();
      if (!(await this.engine.runDue()) && crashes === this.crashes) return;
    }
  }

  /** Leaves a worker running if the test started it itself. */
  private async working<T>(work: () => Promise<T>): Promise<T> {
    if (this.users++ === 0) this.startedHere ||= !this.engine.worker;
    try {
      await this.engine.start();
      return await work();
    } finally {
      if (--this.users === 0 && this.startedHere) {
        await this.engine.drain();
        if (this.users === 0) this.startedHere = false;
      }
    }
  }
}
