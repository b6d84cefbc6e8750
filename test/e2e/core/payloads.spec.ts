import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { countOf } from '../../support/rows.js';
import { storable } from '../../unit/values/storable.js';
import { echo, flow, stepsOf } from './helpers.js';

const values = await fc.sample(storable, { seed: 11, numRuns: 300 });

it('gives back what went in, through jsonb, as a job', async () => {
  const { cyclone } = await bootApp({ providers: [echo], worker: { autoStart: false } });
  const jobs = await cyclone.enqueueMany('echo', values);
  await cyclone.start();
  expect(await Promise.all(jobs.map((job) => job.result()))).toStrictEqual(values);
});

it('gives back what went in through a signal, a child, a fan-out and a join', async () => {
  const Child = flow('child', (w) => w.step('echo', 'echo', w.input));
  const Trip = flow('trip', (w) => {
    const items = w.forEach('items', w.child('child', Child, w.input), 'echo');
    return w.step('both', 'echo', { items, signalled: w.waitFor('wait', 'go') });
  });
  const { cyclone } = await bootApp({ providers: [echo] });
  const run = await cyclone.submit(Trip, values);
  await run.signal('go', values);
  expect(await run.result()).toStrictEqual({ items: values, signalled: values });
});

it('carries a payload too large for a batch, and stores plain JSON as itself', async () => {
  const input = { file_id: 'f1', text: 'é'.repeat(500_000) };
  const Relay = flow('relay', (w) => w.step('b', 'echo', w.step('a', 'echo', w.input)));
  const { cyclone, db } = await bootApp({ providers: [echo] });
  expect(await (await cyclone.submit(Relay, input)).result()).toEqual(input);
  expect(await countOf(db, `cyclone_steps WHERE input->>'file_id' = 'f1'`)).toBe(2);
});

it('refuses what cannot round-trip, with its path, and does not retry such an output', async () => {
  const { cyclone, db } = await bootApp({
    providers: [echo, handler('odd', () => ({ lookup: new Map() }))],
    maxPayloadBytes: 2000,
  });
  await expect(cyclone.enqueue('echo', { a: [NaN] })).rejects.toThrow('a[0]');
  await expect(cyclone.enqueue('echo', 'x'.repeat(2001))).rejects.toThrow(/2,?000/);
  const job = await cyclone.enqueue('odd');
  await expect(job.result()).rejects.toThrow('output: lookup');
  expect(await stepsOf(db, job.id)).toMatchObject([{ attempt: 1 }]);
});

it('knows a stored definition as the same one, though jsonb would reorder its keys', async () => {
  const literal = { longer: 1, b: { zz: 2, a: 3 } };
  const Literal = flow('literal', (w) => w.step('a', 'echo', { ...literal, input: w.input }));
  const worker = await bootApp({ providers: [echo], workflows: [Literal] });
  const producer = await bootApp({ db: worker.db });
  for (const { cyclone } of [worker, producer]) {
    expect(await (await cyclone.submit('literal', 4)).result()).toEqual({ ...literal, input: 4 });
  }
  expect(await worker.db.query('SELECT DISTINCT definition FROM cyclone_workflow_runs')).toHaveLength(1);
  expect(await countOf(worker.db, 'cyclone_definitions')).toBe(1);
});
