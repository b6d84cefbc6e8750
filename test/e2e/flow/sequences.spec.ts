import { setImmediate as tick } from 'node:timers/promises';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { defineStep, defineWorkflow, NonRetryableError, type CallOptions } from '../../../src/index.js';
import { bootApp, handler, type AppOptions } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { begin, countOf } from '../../support/rows.js';
import { allFinished, range } from '../../support/runs.js';
import { gate, until } from '../../support/until.js';
import { examined, untilCount } from './support.js';

const Note = defineStep<string, void>('note');
const Noted = defineWorkflow<string, void>('noted', (w) => w.step('note', Note, w.input));
const sequenceKey = 'account';

async function boot(onNote: (name: string, attempt: number) => unknown = () => {}, options: AppOptions = {}) {
  const order: string[] = [];
  const note = handler(
    Note,
    async (name, { attempt }) => {
      order.push(name);
      await onNote(name, attempt);
    },
    {
      retry: { delay: 1 },
    },
  );
  const app = await bootApp({ providers: [note], workflows: [Noted], ...options });
  const make = (type: string, name: string, call: CallOptions = { sequenceKey }) =>
    type === 'job' ? app.cyclone.enqueue(Note, name, call) : app.cyclone.submit(Noted, name, call);
  return { ...app, order, make };
}

describe('sequences', () => {
  it('keeps call order when an earlier call has a slow schema, and past a call that is refused', async () => {
    const validated = gate();
    const validate = (value: unknown) =>
      validated.opened.then(() => (value === 'bad' ? { issues: [{ message: 'no' }] } : { value }));
    const Slow = defineWorkflow<any, void>('slow', (w) => w.step('note', Note, w.input), {
      input: { '~standard': { version: 1, vendor: 'test', validate } },
    });
    const { cyclone, order } = await boot();
    const first = cyclone.submit(Slow, 'a', { sequenceKey });
    const refused = cyclone.submit(Slow, 'bad', { sequenceKey }).catch(() => 'refused');
    const rest = [
      cyclone.enqueue(Note, 'b', { sequenceKey }),
      cyclone.enqueue(Note, 'c', { sequenceKey, uniqueKey: 'c' }),
      cyclone.enqueue(Note, 'd', { sequenceKey }),
    ];
    await (await cyclone.enqueue(Note, 'other', { sequenceKey: 'other' })).result();
    validated.open();
    await allFinished(await Promise.all([first, ...rest]));
    expect([await refused, ...order]).toEqual(['refused', 'other', 'a', 'b', 'c', 'd']);
  });

  it.each(['job', 'workflow'])('waits behind a paused or delayed %s', async (type) => {
    const { engine, db, order, make } = await boot();
    const head = await make(type, 'a', { sequenceKey, delay: '1h' });
    const paused = await make(type, 'b');
    const last = await make(type, 'c');
    await paused.pause();
    await examined(db);
    expect(order).toEqual([]);
    await engine.advanceClock(3_600_000);
    await head.finished();
    await examined(db);
    await engine.runDue();
    expect(order).toEqual(['a']);
    await paused.resume();
    await last.finished();
    expect(order).toEqual(['a', 'b', 'c']);
  });

  it.each(['job', 'workflow'])('goes on past a failed %s, which a retry puts at the tail', async (type) => {
    const held = gate();
    const { db, order, make } = await boot((name) => {
      if (order.length === 1) throw new NonRetryableError('once');
      return name === 'b' && held.opened;
    });
    const runs = await Promise.all(['a', 'b', 'c'].map((name) => make(type, name)));
    await until(() => order.includes('b'));
    await runs[0]!.retry();
    await examined(db);
    held.open();
    expect(await allFinished(runs)).toEqual(['completed', 'completed', 'completed']);
    expect(order).toEqual(['a', 'b', 'c', 'a']);
    await untilCount(db, 'cyclone_sequence_entries', 0);
  });

  it('steps over more cancelled runs than one pass takes', async () => {
    const { cyclone, order } = await boot(undefined, { worker: { autoStart: false } });
    await cyclone.submitMany(Noted, range(1100).map(String), { sequenceKey });
    await cyclone.runs.cancel({ name: 'noted' });
    const last = await cyclone.enqueue(Note, 'last', { sequenceKey });
    await cyclone.start();
    await last.finished();
    expect(order).toEqual(['last']);
  });

  it('runs any mix of jobs, workflows, retries and failures one at a time, in call order', async () => {
    const running = new Set<string>();
    let overlaps = 0;
    const { db, order, make } = await boot(async (name, attempt) => {
      const [key, , fate] = name.split(' ');
      if (running.has(key!)) overlaps++;
      running.add(key!);
      await tick();
      running.delete(key!);
      if (fate === 'fails') throw new NonRetryableError('fails');
      if (fate === 'retries' && attempt === 1) throw new Error('again');
    });
    const call = fc.record({
      type: fc.constantFrom('job', 'workflow'),
      key: fc.constantFrom('x', 'y', 'z'),
      fate: fc.constantFrom('passes', 'retries', 'fails'),
      priority: fc.integer({ min: -1, max: 1 }),
      awaited: fc.boolean(),
    });
    await fc.assert(
      fc.property(fc.array(call, { minLength: 5, maxLength: 20 }), async (calls) => {
        order.length = 0;
        const expected: string[] = [];
        const runs = [];
        for (const [index, { type, key, fate, priority, awaited }] of calls.entries()) {
          const name = `${key} ${index} ${fate}`;
          expected.push(...(fate === 'retries' ? [name, name] : [name]));
          runs.push(make(type, name, { sequenceKey: key, priority }));
          if (awaited) await runs.at(-1);
        }
        await allFinished(await Promise.all(runs));
        const byKey = (names: string[]) => names.toSorted((a, b) => a[0]!.localeCompare(b[0]!));
        expect([overlaps, ...byKey(order)]).toEqual([0, ...byKey(expected)]);
      }),
      { seed: 5, numRuns: 8 },
    );
    await untilCount(db, 'cyclone_sequence_entries', 0);
  });
});

describeOnServer('sequences under races', () => {
  it('does not strand a run that commits after the head has finished', async () => {
    const held = gate();
    const { db, make } = await boot(() => held.opened);
    const head = await make('job', 'a');
    const tx = await begin(db);
    const late = await make('job', 'b', { sequenceKey, tx });
    held.open();
    await head.finished();
    await examined(db);
    await tx.query('COMMIT');
    expect(await late.finished()).toBe('completed');
  });

  it('holds back an earlier position that commits while a later one runs', async () => {
    const held = gate();
    const { db, order, make } = await boot(() => held.opened);
    const tx = await begin(db);
    const early = await make('job', 'early', { sequenceKey, tx });
    await make('job', 'late');
    await until(() => order.length === 1);
    await tx.query('COMMIT');
    await examined(db);
    expect(await countOf(db, `cyclone_steps WHERE state = 'pending'`)).toBe(1);
    held.open();
    await early.finished();
    expect(order).toEqual(['late', 'early']);
  });
});
