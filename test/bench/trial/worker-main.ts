// One of a trial's worker processes. It obeys `start` and `stop` and reports its handler calls, or reports its footprint.
import { setTimeout as pause } from 'node:timers/promises';
import pg from 'pg';
import { jobMaker, range } from '../work.js';
import type { Footprint } from '../workloads/workload.js';
import { followParent, sendAndExit } from './program.js';
import { openSubject } from './subject.js';
import { trialOfThisProcess } from './trial.js';

const SETTLING_MS = 2000;
const WATCH_SECONDS = 10;

const trial = trialOfThisProcess();
followParent();
await (trial.workload.method.type === 'footprint' ? reportFootprint() : serve());

async function serve(): Promise<void> {
  const { engine, calls } = await openSubject(trial);
  const { size, workload } = trial;
  // With no database to share, each process holds its own part of the queue.
  if (trial.engine === 'ideal' && workload.method.type === 'drain') {
    const { processes = 1 } = workload.method;
    await engine.submitMany(
      range(size)
        .filter((n) => n % processes === trial.worker)
        .map(jobMaker({})),
    );
  }

  function report(): void {
    if (calls.count > 0) process.send!({ calls: calls.count });
    calls.count = 0;
  }
  setInterval(report, 5);

  async function stop(): Promise<void> {
    await engine.stop();
    report();
    sendAndExit({ stopped: true });
  }
  process.on('message', (command) => void (command === 'start' ? engine.startWorker() : stop()));
  process.send!({ ready: true });
}

/** The host's own costs come first: it has loaded Nest, TypeORM and pg, and booted once, before the clock starts. */
async function reportFootprint(): Promise<void> {
  const [{ NestFactory }] = await Promise.all([import('@nestjs/core'), import('typeorm')]);
  await (await NestFactory.createApplicationContext(class Host {}, { logger: false })).close();

  const started = performance.now();
  await (await openSubject(trial)).engine.startWorker();
  const bootMs = performance.now() - started;

  await pause(SETTLING_MS);
  let statements = 0;
  pg.Client.prototype.query = new Proxy(Reflect.get(pg.Client.prototype, 'query'), {
    apply(query, client, args) {
      statements += 1;
      return Reflect.apply(query, client, args);
    },
  });
  await pause(WATCH_SECONDS * 1000);
  const footprint: Footprint = {
    bootMs,
    statementsPerSecond: statements / WATCH_SECONDS,
    megabytes: process.memoryUsage.rss() / 1e6,
  };
  sendAndExit({ footprint });
}
