import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { gate, until } from '../../support/until.js';

const KINDS = ['a', 'b', 'c'];
const job = fc.record({ kind: fc.constantFrom(...KINDS), priority: fc.integer({ min: -20, max: 20 }) });
const backlogs = await fc.sample(fc.array(job, { minLength: 40, maxLength: 80 }), { seed: 7, numRuns: 4 });

describe('kinds that share a queue, each with many priorities', () => {
  it.each(backlogs.map((jobs) => ({ jobs })))('run in order, waiting for no poll (%#)', async ({ jobs }) => {
    const pollStopped = gate();
    const started: number[] = [];
    const note = (priority: number) => {
      started.push(priority);
      return pollStopped.opened;
    };
    const { cyclone, engine } = await bootApp({
      providers: KINDS.map((kind) => handler(kind, note)),
      worker: { autoStart: false, concurrency: 1 },
    });
    await Promise.all(jobs.map(({ kind, priority }) => cyclone.enqueue(kind, priority, { priority })));

    await cyclone.start();
    await engine.worker!.pulse.loop.stop();
    pollStopped.open();

    await until(() => started.length === jobs.length);
    expect(started).toEqual(jobs.map(({ priority }) => priority).toSorted((x, y) => x - y));
  });
});
