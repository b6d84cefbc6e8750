import { Global, Injectable, Module } from '@nestjs/common';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { firstValueFrom, lastValueFrom, toArray } from 'rxjs';
import { describe, expect, it } from 'vitest';
import {
  ClientClosedError,
  CycloneClient,
  CycloneEvents,
  defineStep,
  NonRetryableError,
  Step,
} from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { testDatabase } from '../../support/database.js';
import { gate, until } from '../../support/until.js';

describe('boot', () => {
  it('takes work in onModuleInit, and joins as a worker only after the last module has booted', async () => {
    const db = await testDatabase();
    const order: string[] = [];
    @Injectable()
    class Early {
      constructor(private readonly cyclone: CycloneClient) {}
      async onModuleInit() {
        await this.cyclone.enqueue('work', null);
      }
    }
    @Global()
    @Module({ providers: [Early] })
    class EarlyModule {}
    // A provider of the root module, which Nest would boot last.
    class Late {
      async onApplicationBootstrap() {
        order.push(`booted with ${(await db.query('SELECT 1 FROM cyclone_workers')).length} workers`);
      }
      @Step('work') work() {
        order.push('worked');
      }
    }
    await bootApp({ db, imports: [EarlyModule], providers: [Late] });
    await until(() => order.length === 2);
    expect(order).toEqual(['booted with 0 workers', 'worked']);
  });
});

describe('shutdown', () => {
  it("drains handlers before any of the app's providers is destroyed", async () => {
    const order: string[] = [];
    const [started, release] = [gate(), gate()];
    class Slow {
      @Step('slow')
      async run() {
        started.open();
        await release.opened;
        order.push('handled');
      }
      onModuleDestroy() {
        order.push('destroyed');
      }
    }
    const { cyclone, close, db } = await bootApp({ providers: [Slow] });
    await cyclone.enqueue('slow', null);
    await started.opened;
    const closing = close();
    expect(await db.query('SELECT state FROM cyclone_steps')).toEqual([{ state: 'running' }]);
    release.open();
    await closing;
    expect(order).toEqual(['handled', 'destroyed']);
    expect(await db.query('SELECT state FROM cyclone_steps')).toEqual([{ state: 'completed' }]);
  });

  it('takes work in every shutdown hook, and refuses it afterwards', async () => {
    const Note = defineStep<string>('note');
    @Injectable()
    class Leaving {
      constructor(private readonly cyclone: CycloneClient) {}
      onModuleDestroy() {
        return this.cyclone.enqueue(Note, 'a');
      }
      beforeApplicationShutdown() {
        return this.cyclone.enqueue(Note, 'b');
      }
      onApplicationShutdown() {
        return this.cyclone.enqueue(Note, 'c');
      }
    }
    const { cyclone, close, db } = await bootApp({ providers: [Leaving, handler(Note, () => {})] });
    await close();
    expect(await db.query(`SELECT input FROM cyclone_steps WHERE state = 'available' ORDER BY 1`)).toEqual([
      { input: 'a' },
      { input: 'b' },
      { input: 'c' },
    ]);
    await expect(cyclone.enqueue(Note, 'd')).rejects.toThrow(ClientClosedError);
  });
});

describe('CycloneEvents', () => {
  it('emits what happens to steps, and completes at shutdown', async () => {
    const { app, cyclone, close } = await bootApp({
      providers: [handler('fail', () => Promise.reject(new NonRetryableError('no')))],
    });
    const events = app.get(CycloneEvents);
    const all = lastValueFrom(events.pipe(toArray()));
    const failure = firstValueFrom(events.ofType('step.discarded'));
    const job = await cyclone.enqueue('fail', null);
    expect(await failure).toMatchObject({ runId: job.id, kind: 'fail' });
    await close();
    expect(await all).toContain(await failure);
  });
});

describe('@nestjs/schedule', () => {
  it("lists the scanners in the app's registry, beside its own jobs", async () => {
    class Chores {
      @Cron('0 0 1 1 *') yearly() {}
    }
    const { app, engine } = await bootApp({
      imports: [ScheduleModule.forRoot()],
      providers: [Chores, handler('work', () => {})],
    });
    const registry = app.get(SchedulerRegistry);
    expect(registry.getIntervals()).toEqual(engine.scanners.map(({ name }) => `cyclone:${name}`));
    expect(registry.getIntervals()).toContain('cyclone:recovery');
    expect(registry.getCronJobs().size).toBe(1);
  });
});
