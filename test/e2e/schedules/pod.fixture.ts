import 'reflect-metadata';
import { setTimeout as pause } from 'node:timers/promises';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CycloneClient, CycloneModule, defineStep, defineWorkflow, Step } from '../../../src/index.js';

// One pod of the old or the new build. It works, submits load, and drains on SIGTERM.
const { BUILD: build, DATABASE_URL: database, SCHEMA: schema } = process.env;
const isNew = build === 'new';

const Parse = defineStep<unknown, unknown>('parse');
const ImportV1 = defineStep<unknown, unknown>('import', { version: 1 });
const ImportV2 = defineStep<unknown, unknown>('import', { version: 2 });

@Injectable()
class OldSteps {
  @Step(Parse) parse(input: unknown) {
    return pause(30, input);
  }

  @Step(ImportV1) importV1(input: unknown) {
    return pause(30, input);
  }
}

@Injectable()
class NewSteps {
  @Step(ImportV2) importV2(input: unknown) {
    return pause(30, input);
  }
}

const Sync = defineWorkflow(
  'sync',
  { schedule: { cron: '* * * * * *', missed: 'all', input: build } },
  (w) => {
    const parsed = w.step('parse', Parse, w.input);
    return isNew
      ? w.step('verify', Parse, w.step('import', ImportV2, parsed))
      : w.step('import', ImportV1, parsed);
  },
);

@Module({
  imports: [
    CycloneModule.forRoot({ database, schema, build, worker: { lease: '2s' } }),
    CycloneModule.forFeature({ workflows: [Sync] }),
  ],
  providers: isNew ? [OldSteps, NewSteps] : [OldSteps],
})
class Pod {}

async function main() {
  const app = await NestFactory.createApplicationContext(Pod, { logger: ['warn', 'error'] });
  const cyclone = app.get(CycloneClient);
  const load = new AbortController();
  const stop = new Promise((resolve) => process.once('SIGTERM', resolve));
  for (const signal of ['SIGTERM', 'SIGUSR2']) process.once(signal, () => load.abort());
  console.log('ready');
  while (!load.signal.aborted) {
    for (const { id } of await cyclone.submitMany(Sync, [build, build])) console.log(`submitted ${id}`);
    await pause(40);
  }
  console.log('quiet');
  await stop;
  await app.close();
}

void main();
