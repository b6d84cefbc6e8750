import { defineStep, defineWorkflow, NonRetryableError } from 'nestjs-cyclone';
import { describe, expect, it } from 'vitest';
import { bootApp, handler } from '../../support/app.js';

type Page = { round: number; text: string };
const Read = defineStep<Page, Page>('read');
const page = (round: number, length: number) => ({ round, text: `line\n${round}`.padEnd(length, 'é') });

describe.each([3000, 40_000])('an input of %i characters', (length) => {
  it('reaches its handler, shows in the views, and goes with its run', async () => {
    const Flow = defineWorkflow<Page, Page>('flow', (w) => w.step('b', Read, w.step('a', Read, w.input)));
    const { cyclone, db } = await bootApp({ providers: [handler(Read, (input) => input)] });
    const inputs = [page(0, length), page(1, 10), page(2, length)];

    const runs = [...(await cyclone.enqueueMany(Read, inputs)), await cyclone.submit(Flow, inputs[0]!)];

    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([...inputs, inputs[0]]);
    const stored = await db.query(`SELECT input, output FROM cyclone_steps ORDER BY run_id`);
    expect(stored).toEqual([...inputs, inputs[0], inputs[0]].map((input) => ({ input, output: input })));
    await cyclone.purgeTerminalRuns({ olderThan: 0 });
    expect(await db.query('SELECT FROM cyclone_large_inputs')).toEqual([]);
  });

  it('is replaced by again, and a retry resumes from the latest', async () => {
    const seen: Page[] = [];
    const lengths = [length, 10, length, length];
    const read = handler(Read, (input, ctx) => {
      seen.push(input);
      if (input.round < 3) return ctx.again(page(input.round + 1, lengths[input.round + 1]!));
      if (seen.length === 4) throw new NonRetryableError('once');
      return input;
    });
    const Flow = defineWorkflow<Page, Page>('flow', (w) => w.step('a', Read, w.input));
    const { cyclone } = await bootApp({ providers: [read] });

    const run = await cyclone.submit(Flow, page(0, length));
    expect(await run.finished()).toBe('failed');
    await run.retry();
    await run.result();

    expect(seen).toEqual([0, 1, 2, 3, 3].map((round) => page(round, lengths[round]!)));
  });

  it('reaches the compensation of its step', async () => {
    const undone: unknown[] = [];
    const Saga = defineWorkflow<Page>('saga', (w) => {
      w.step('b', 'fail', null, { after: [w.step('a', Read, w.input, { compensate: 'undo' })] });
    });
    const fail = handler('fail', () => Promise.reject(new NonRetryableError()));
    const undo = handler('undo', (work) => void undone.push(work));
    const { cyclone } = await bootApp({ providers: [handler(Read, () => page(1, 10)), fail, undo] });

    await (await cyclone.submit(Saga, page(0, length))).finished();

    expect(undone).toEqual([{ input: page(0, length), output: page(1, 10) }]);
  });
});
