// One process of the fleet: a Nest app that works or produces, and says "ready" once it does.
import 'reflect-metadata';
import { once } from 'node:events';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CycloneClient, CycloneModule } from 'nestjs-cyclone';
import type { MemberOptions } from './fleet.js';
import { handlersOf } from './handlers.js';
import { openJournal } from './journal.js';
import { WORKFLOWS } from './mix.js';
import { insist, Producer } from './producer.js';
import { reportVitals } from './vitals.js';

const options: MemberOptions = JSON.parse(process.argv[2]!);
const { name, role, url, journals, retention, lease, vitalsEvery } = options;
const journal = journals ? openJournal(journals, name) : () => {};
// Faults come so fast that one step may meet many, and none is the step's own doing.
const worker = role === 'worker' && { lease, maxReclaims: 1000, shutdownTimeout: 1000, concurrency: 20 };

const providers = worker ? [handlersOf(name, journal)] : [];

const app = await insist(() => {
  @Module({
    imports: [
      CycloneModule.forRoot({ database: url, worker, retention }),
      CycloneModule.forFeature({ workflows: WORKFLOWS }),
    ],
    providers,
  })
  class App {}
  return NestFactory.createApplicationContext(App, { logger: ['warn', 'error'], abortOnError: false });
});

const cyclone = app.get(CycloneClient);
const producer = worker ? undefined : new Producer(cyclone, journal, options);
producer?.start();
if (vitalsEvery) void reportVitals(vitalsEvery, producer && cyclone);

const stopping = once(process, 'SIGTERM');
console.log('ready');
await stopping;
await producer?.stop();
await app.close();
