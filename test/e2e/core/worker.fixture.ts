// A worker in a process of its own. It prints each start, so that a test can count them across processes.
import 'reflect-metadata';
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CycloneModule, Step, type StepContext } from 'nestjs-cyclone';

const { DATABASE, SCHEMA, NAME } = process.env;
const say = (line: string) => writeSync(1, `${line}\n`);

@Injectable()
class Steps {
  @Step('quick')
  quick(_: unknown, ctx: StepContext) {
    say(`start ${ctx.nodeId}`);
    return NAME;
  }

  /** Returns on SIGUSR2. */
  @Step('held')
  async held(_: unknown, ctx: StepContext) {
    const released = once(process, 'SIGUSR2');
    say(`start ${ctx.nodeId}`);
    await released;
    say('returning');
    return NAME;
  }

  /** Outlasts the culprit's start, if the two run together. */
  @Step('neighbour')
  async neighbour(isCulprit: boolean) {
    await new Promise((resolve) => setTimeout(resolve, isCulprit ? 1 : 30));
    if (isCulprit) process.kill(process.pid, 'SIGKILL');
  }
}

@Module({
  imports: [
    CycloneModule.forRoot({ database: DATABASE, schema: SCHEMA, worker: JSON.parse(process.env.WORKER!) }),
  ],
  providers: [Steps],
})
class App {}

const app = await NestFactory.createApplicationContext(App, { logger: ['warn', 'error'] });
process.once('SIGTERM', () => void app.close());
say('ready');
