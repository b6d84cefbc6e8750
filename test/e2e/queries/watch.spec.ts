import { randomUUID } from 'node:crypto';
import { from, lastValueFrom } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { RunWatchers } from '../../../lib/client/waiting/run-watchers.js';
import { ClientClosedError, RunNotFoundError } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { range } from '../../support/runs.js';
import { gate, until } from '../../support/until.js';
import { Echo, handlers, Waits, workflows } from './fixtures.js';

const boot = () => bootApp({ providers: handlers(), workflows });

/** Gives the number of runs that the latest watcher's engine polls. */
function polledRuns() {
  const next = vi.spyOn(RunWatchers.prototype, 'next');
  onTestFinished(() => next.mockRestore());
  return () => (next.mock.contexts.at(-1) as RunWatchers | undefined)?.size;
}

describe('watch', () => {
  it('gives each change once, progress too, and ends with the final description', async () => {
    const seen = { half: gate(), all: gate() };
    const { cyclone } = await bootApp({
      providers: [
        handler(Echo, async (_, ctx) => {
          for (const progress of ['half', 'all'] as const) {
            ctx.progress(progress);
            await seen[progress].opened;
          }
        }),
      ],
    });
    const changes: unknown[] = [];
    for await (const { state, steps } of (await cyclone.enqueue(Echo, 1)).watch()) {
      const progress = steps[0]!.progress as 'half' | 'all' | undefined;
      changes.push(progress ?? state);
      if (progress) seen[progress].open();
    }
    expect(changes.filter((change) => change !== 'running')).toEqual(['half', 'all', 'completed']);
  });

  it('stops polling a quiet run as soon as an rxjs subscriber leaves', async () => {
    const polled = polledRuns();
    const run = await (await boot()).cyclone.submit(Waits);
    const states: string[] = [];
    const subscription = from(run.watch()).subscribe(({ state }) => states.push(state));
    await until(() => states.length === 1 && polled() === 1);
    subscription.unsubscribe();
    expect(polled()).toBe(0);
  });

  it('ends a pending read on return and on abort', async () => {
    const run = await (await boot()).cyclone.submit(Waits);
    const controller = new AbortController();
    const returned = run.watch()[Symbol.asyncIterator]();
    const aborted = run.watch({ signal: controller.signal })[Symbol.asyncIterator]();
    await Promise.all([returned.next(), aborted.next()]);
    const pending = Promise.all([returned.next(), aborted.next()]);
    await returned.return!();
    controller.abort();
    expect(await pending).toMatchObject([{ done: true }, { done: true }]);
  });

  it('serves many watchers with shared reads', async () => {
    const { cyclone, engine } = await boot();
    const runs = await cyclone.submitMany(Waits, range(50));
    const query = vi.spyOn(engine.runtime.calls, 'query');
    const watching = range(500).map((n) => runs[n % 50]!.watch()[Symbol.asyncIterator]());
    await Promise.all(watching.map((iterator) => iterator.next()));
    expect(query.mock.calls.length).toBeLessThan(5);

    const last = Promise.all(runs.map((run) => lastValueFrom(from(run.watch()))));
    await cyclone.runs.cancel({ name: 'waits' });
    expect(new Set((await last).map(({ state }) => state))).toEqual(new Set(['cancelled']));
  });

  it('rejects for an unknown run, and when the app closes', async () => {
    const { cyclone, close } = await boot();
    await expect(lastValueFrom(from(cyclone.run(randomUUID()).watch()))).rejects.toThrow(RunNotFoundError);
    const watching = lastValueFrom(from((await cyclone.submit(Waits)).watch()));
    await Promise.all([expect(watching).rejects.toThrow(ClientClosedError), close()]);
  });
});
