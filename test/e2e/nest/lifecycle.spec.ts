import { Global, Injectable, Module } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { firstValueFrom, lastValueFrom, toArray } from 'rxjs';
import { describe, expect, it } from 'vitest';
import {
  ClientClosedError,
  CycloneClient,
  CycloneEvents,
  CycloneModule,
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

  it('serves the first and last hooks of an earlier global module that does not inject the client', async () => {
    const db = await testDatabase();
    @Injectable()
    class Early {
      constructor(private readonly moduleRef: ModuleRef) {}
      onModuleInit = () => this.enqueue('first');
      onApplicationShutdown = () => this.enqueue('last');
      enqueue(input: string) {
        return this.moduleRef.get(CycloneClient, { strict: false }).enqueue('work', input);
      }
    }
    @Global()
    @Module({ providers: [Early] })
    class EarlyModule {}
    const app = await Test.createTestingModule({
      imports: [EarlyModule, CycloneModule.forRoot({ database: db.database, schema: db.schema })],
      providers: [handler('work', () => {})],
    }).compile();
    await app.init();
    await app.close();
    expect(await db.query('SELECT input FROM cyclone_steps ORDER BY 1')).toEqual([
      { input: 'first' },
      { input: 'last' },
    ]);
  });

  it("says which of its handlers' queues the worker leaves to others", async () => {
    const { logs } = await bootApp({
      worker: { queues: { video: {} } },
      providers: [handler('mail', () => {}), handler('encode', () => {}, { queue: 'video' })],
    });
    expect(logs.filter((line) => line.includes('worker.queues'))).toEqual([
      expect.stringContaining('log: Queue "default"'),
    ]);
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

  it('lists them whenever a worker runs, and only then', async () => {
    const { app, cyclone, engine } = await bootApp({
      worker: { autoStart: false },
      imports: [ScheduleModule.forRoot()],
      providers: [handler('work', () => {})],
    });
    const registry = app.get(SchedulerRegistry);
    expect(registry.getIntervals()).toEqual([]);
    await cyclone.start();
    expect(registry.getIntervals()).toContain('cyclone:recovery');
    await cyclone.drain();
    expect(registry.getIntervals()).toEqual([]);
    await cyclone.start();
    expect(registry.getIntervals().map((name) => registry.getInterval(name))).toEqual(
      engine.scanners.map(({ timer }) => timer),
    );
  });
});
