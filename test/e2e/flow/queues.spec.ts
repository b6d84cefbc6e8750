import { describe, expect, it } from 'vitest';
import { InvalidArgumentError } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { allFinished, range } from '../../support/runs.js';
import { gate, until } from '../../support/until.js';

describe('queues', () => {
  it('starts nothing in a paused queue, lets its running step finish, and goes on at a resume', async () => {
    const held = gate();
    const started: string[] = [];
    const { cyclone } = await bootApp({
      providers: [handler('mail', (name) => (started.push(name), held.opened), { queue: 'mail' })],
    });
    const running = await cyclone.enqueue('mail', 'before');
    await until(() => started.length === 1);
    expect(await cyclone.queues.pause('mail')).toEqual({ name: 'mail', changed: true, paused: true });
    const waiting = await cyclone.enqueue('mail', 'after');
    expect((await cyclone.queues.pause('mail')).changed).toBe(false);
    held.open();
    await running.result();
    await (await cyclone.enqueue('mail', 'elsewhere', { queue: 'other' })).result();

    expect(started).toEqual(['before', 'elsewhere']);
    expect(await cyclone.queues.list()).toMatchObject([
      { name: 'mail', pausedAt: expect.any(Date), available: 1, running: 0, liveWorkers: 1 },
    ]);
    expect((await cyclone.queues.resume('mail')).changed).toBe(true);
    await waiting.result();
    await expect(cyclone.queues.pause('')).rejects.toThrow(InvalidArgumentError);
  });

  it('gives each queue its own concurrency', async () => {
    const held = gate();
    const running = { narrow: 0, wide: 0 };
    const { cyclone, engine, db } = await bootApp({
      worker: { queues: { narrow: { concurrency: 2 }, wide: { concurrency: 5 } } },
      providers: [handler('work', (queue: 'narrow' | 'wide') => (running[queue]++, held.opened))],
    });
    const runs = [];
    for (const queue of ['narrow', 'wide'])
      runs.push(...(await cyclone.enqueueMany('work', Array(8).fill(queue), { queue })));
    await until(() => running.narrow + running.wide >= 7);
    await engine.worker!.pulse.loop.runNow();
    expect(running).toEqual({ narrow: 2, wide: 5 });
    expect(await countOf(db, `cyclone_steps WHERE state = 'running'`)).toBe(7);
    held.open();
    await allFinished(runs);
  });

  it.each([
    ['kind', 'quiet', undefined],
    ['queue', 'busy', 'other'],
  ])('does not let a busy %s starve another', async (_, kind, queue) => {
    const order: unknown[] = [];
    const { cyclone } = await bootApp({
      worker: { concurrency: 2, autoStart: false },
      providers: ['busy', 'quiet'].map((name) => handler(name, (input) => void order.push(input))),
    });
    await cyclone.enqueueMany('busy', range(500));
    const late = await cyclone.enqueue(kind, 'late', { queue });
    await cyclone.start();
    await late.result();
    expect(order.indexOf('late')).toBeLessThan(50);
  });
});

describeOnServer('queues across processes', () => {
  it('obeys a pause that a producer made', async () => {
    const worker = await bootApp({ providers: [handler('mail', () => 'sent')] });
    const { cyclone } = await bootApp({ db: worker.db });
    await cyclone.queues.pause('default');
    const run = await cyclone.enqueue('mail');
    await worker.engine.runDue();
    expect(await countOf(worker.db, `cyclone_steps WHERE state = 'available'`)).toBe(1);
    await cyclone.queues.resume('default');
    expect(await run.result()).toBe('sent');
  });
});
