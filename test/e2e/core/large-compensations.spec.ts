import { describe, expect, it } from 'vitest';
import { Facts } from '../../../lib/run/facts.js';
import { readFacts } from '../../../lib/store/runs/read-facts.js';
import { defineStep, defineWorkflow } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { countOf } from '../../support/rows.js';
import { allFinished, range } from '../../support/runs.js';
import { until } from '../../support/until.js';

const Take = defineStep<string, void>('take');
const Child = defineWorkflow<string>('child', (w) => void w.step('take', Take, w.input));
const Steps = defineWorkflow<string[]>('steps', (w) => void w.forEach('each', w.input, Take));
const Children = defineWorkflow<string[]>('children', (w) => void w.forEach('each', w.input, Child));
const take = handler(Take, () => {});
const texts = (count: number, length: number) => range(count).map(() => 'x'.repeat(length));

/** Completes a run for each input, and reads the pages that their compensations would start from. */
async function readPages(workflow: typeof Steps, inputs: string[][], budget: number) {
  const { cyclone, engine } = await bootApp({ providers: [take], workflows: [Steps, Children, Child] });
  const runs = await Promise.all(inputs.map((input) => cyclone.submit(workflow, input)));
  await allFinished(runs);
  const need = { type: 'ended', node: 0, completed: true, from: -1 } as const;
  const wanted = runs.map(({ id }) => ({ runId: id, need, facts: new Facts() }));
  const bytes = await readFacts(engine.runtime.db, wanted, { budget, maxPayloadBytes: 2 ** 20 });
  return { bytes, lengths: wanted.map(({ facts }) => facts.get(need)?.length) };
}

describe('the payloads that compensations need', () => {
  it.each([Steps, Children])('are read for as many runs as fit the budget, in $name', async (workflow) => {
    const large = texts(4, 10_000);
    const { bytes, lengths } = await readPages(workflow, [large, large, large, texts(2, 10), []], 60_000);
    expect(lengths).toEqual([4, 4, undefined, 2, 0]);
    expect(bytes).toBeGreaterThan(80_000);
    expect(bytes).toBeLessThan(81_000);
  });

  it('reach every compensation when the runs of a batch pass the budget together', async () => {
    const Saga = defineWorkflow<string>('saga', (w) => {
      const taken = w.step('take', Take, w.input, { compensate: 'undo' });
      w.waitFor('hold', 'never', { after: [taken] });
    });
    const undone: number[] = [];
    const undo = handler('undo', ({ input }) => void undone.push(input.length));
    const { cyclone, db } = await bootApp({ providers: [take, undo], workflows: [Saga] });
    const runs = await Promise.all(texts(24, 900_000).map((text) => cyclone.submit(Saga, text)));
    await until(async () => (await countOf(db, `cyclone_finished_steps WHERE kind = 'take'`)) === 24);

    await cyclone.runs.cancel({ name: 'saga' });
    await allFinished(runs);

    expect(undone).toEqual(runs.map(() => 900_000));
  });
});
