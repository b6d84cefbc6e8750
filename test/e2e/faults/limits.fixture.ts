import 'reflect-metadata';
import { randomBytes } from 'node:crypto';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  CycloneClient,
  CycloneError,
  CycloneModule,
  defineWorkflow,
  Step,
  type WorkflowBuilder,
} from 'nestjs-cyclone';
import { until } from '../../support/until.js';

const MIB = 2 ** 20;
let items = 0;

class Steps {
  @Step('echo') echo(input: unknown) {
    return input;
  }

  @Step('measure') measure(input: string) {
    return input.length;
  }

  @Step('item') item() {
    items++;
  }
}

const { URL: database, SCHEMA: schema } = process.env;
@Module({
  imports: [CycloneModule.forRoot({ database, schema, worker: { autoStart: false } })],
  providers: [Steps],
})
class App {}

const app = await NestFactory.createApplicationContext(App, { logger: false });
const cyclone = app.get(CycloneClient);

const echo = async (input: unknown, options = {}) => (await cyclone.enqueue('echo', input, options)).result();
const nested = (depth: number): unknown => (depth === 0 ? 0 : [nested(depth - 1)]);
const fanOut = defineWorkflow('fan-out', (w: WorkflowBuilder<number[]>) =>
  w.forEach('each', w.input, 'item'),
);

/** Each limit, and a use of that size. */
const LIMITS: Record<string, [number, (size: number) => Promise<unknown>]> = {
  payload: [16 * MIB, (bytes) => echo('x'.repeat(bytes - '""'.length))],
  nesting: [200, (depth) => echo(nested(depth))],
  name: [200, (length) => echo(0, { queue: '語'.repeat(length) })],
  key: [1000, (bytes) => echo(0, { uniqueKey: randomBytes(bytes).toString('base64').slice(0, bytes) })],
  nodes: [
    2000,
    async (nodes) => {
      const wide = defineWorkflow(`wide-${nodes}`, (w) => {
        const after = Array.from({ length: nodes - 1 }, (_, node) => w.step(`n${node}`, 'echo', node));
        return w.step('last', 'echo', 0, { after });
      });
      return (await cyclone.submit(wide, undefined)).result();
    },
  ],
  // A million steps take too long for a test, so the run is cancelled once its items are flowing.
  items: [
    1_000_000,
    async (length) => {
      const run = await cyclone.submit(fanOut, Array(length).fill(0));
      const before = items;
      let failure: unknown;
      run.result().catch((error: unknown) => (failure = error));
      await until(() => failure ?? items > before + 1000);
      if (failure) throw failure;
      await run.cancel();
      await run.finished();
    },
  ],
};

async function limits() {
  await cyclone.start();
  const replies: Record<string, string[]> = {};
  for (const [name, [limit, use]] of Object.entries(LIMITS)) {
    const attempt = (size: number) =>
      use(size).then(
        () => 'accepted',
        (error: unknown) => (error instanceof CycloneError ? error.message : Promise.reject(error)),
      );
    replies[name] = [await attempt(limit), await attempt(limit + 1)];
  }
  return replies;
}

async function backlog() {
  // Tiny payloads first, which teach the worker to lease this kind by the thousand.
  const jobs = await cyclone.enqueueMany('measure', Array(500).fill(''));
  for (let job = 0; job < 24; job++) jobs.push(await cyclone.enqueue('measure', 'x'.repeat(15 * MIB)));
  await cyclone.start();
  const lengths = await Promise.all(jobs.map((job) => job.result()));
  return { completed: lengths.filter((length) => length === 15 * MIB).length };
}

console.log(JSON.stringify(await (process.argv[2] === 'limits' ? limits() : backlog())));
await app.close();
