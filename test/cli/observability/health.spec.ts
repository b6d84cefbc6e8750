import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Test } from '@nestjs/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { CycloneModule, defineStep } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer, testDatabase } from '../../support/database.js';
import { until } from '../../support/until.js';
import { HealthModule } from './terminus.recipe.js';

const providers = [handler('work', () => {})];

/** A way to the test's server that can go silent, as a lost network does, or refuse. */
async function breakableLink(url: string) {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  let mode: 'open' | 'silent' | 'refusing' = 'open';
  const server = createServer((near) => {
    if (mode === 'refusing') return void near.destroy();
    const far = connect(Number(target.port), target.hostname);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from.on('data', (data) => mode === 'open' && to.write(data));
      from.on('error', () => {}).on('close', () => to.destroy());
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const set = (next: typeof mode) => {
    mode = next;
    if (next !== 'silent') sockets.forEach((socket) => socket.destroy());
  };
  onTestFinished(() => {
    set('refusing');
    server.close();
  });
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url: Object.assign(new URL(url), { host }).href, set };
}

describe('health', () => {
  it('is up for a worker, and asks less of one that has drained', async () => {
    const { cyclone } = await bootApp({ providers });
    await until(async () => (await cyclone.health()).listener === 'up');
    expect(await cyclone.health()).toMatchObject({
      status: 'up',
      problems: [],
      database: 'up',
      lease: 'up',
      scanners: { recovery: 'up', wait: 'up' },
    });
    await cyclone.drain();
    expect(await cyclone.health()).toMatchObject({
      status: 'up',
      lease: 'off',
      listener: 'off',
      scanners: {},
    });
  });

  it('is degraded by work that no worker serves', async () => {
    const { cyclone } = await bootApp();
    await cyclone.enqueue(defineStep('orphan'));
    expect(await cyclone.health()).toMatchObject({
      status: 'degraded',
      problems: [expect.stringContaining('"orphan"')],
      unserved: [{ kind: 'orphan', queue: 'default', steps: 1 }],
    });
  });

  it('stops counting unserved work at a thousand, where the statistics do not', async () => {
    const { cyclone } = await bootApp();
    await cyclone.enqueueMany(defineStep<number>('orphan'), Array(1200).fill(0));
    expect(await cyclone.health()).toMatchObject({
      problems: [expect.stringContaining('1,000 steps or more')],
      unserved: [{ steps: 1000 }],
    });
    expect(await cyclone.stats.unserved()).toMatchObject([{ steps: 1200 }]);
  });

  it('names a scanner that keeps failing', async () => {
    const { cyclone, engine } = await bootApp({ providers });
    const wait = engine.scanners.find(({ name }) => name === 'wait')!;
    wait.scanner.scan = () => Promise.reject(new Error('broken'));
    wait.loop.wake();
    await until(async () => (await cyclone.health()).scanners.wait === 'down');
    expect(await cyclone.health()).toMatchObject({ status: 'degraded', scanners: { recovery: 'up' } });
  });

  it('is down, and does not reject, once the app has closed', async () => {
    const { cyclone, close } = await bootApp();
    await close();
    expect(await cyclone.health()).toMatchObject({ status: 'down' });
  });

  it.each(['terminus', 'prometheus'])('has the tested %s recipe in its page', async (name) => {
    const recipe = await readFile(new URL(`${name}.recipe.ts`, import.meta.url), 'utf8');
    expect(await readFile('docs/observability.md', 'utf8')).toContain(recipe);
  });
});

describeOnServer('health, when the database is away', () => {
  it('answers though the database is silent, and recovers with it', async () => {
    const db = await testDatabase();
    const link = await breakableLink(db.url);
    const { cyclone } = await bootApp({ db, database: link.url, providers, worker: { lease: '1s' } });
    link.set('silent');
    expect(await cyclone.health()).toMatchObject({
      status: 'down',
      database: 'down',
      lease: 'down',
      problems: expect.arrayContaining([expect.stringContaining('no answer')]),
    });
    link.set('open');
    await until(async () => (await cyclone.health()).status === 'up');
  });

  it('fails the Terminus recipe', async () => {
    const db = await testDatabase();
    const link = await breakableLink(db.url);
    const module = await Test.createTestingModule({
      imports: [CycloneModule.forRoot({ database: link.url, schema: db.schema }), HealthModule],
    }).compile();
    const app = module.createNestApplication({ logger: false });
    onTestFinished(() => app.close());
    await app.listen(0, '127.0.0.1');
    const url = `${await app.getUrl()}/health`;

    expect(await (await fetch(url)).json()).toMatchObject({
      status: 'ok',
      info: { cyclone: { status: 'up' } },
    });
    link.set('refusing');
    const reply = await fetch(url);
    expect(reply.status).toBe(503);
    expect(await reply.json()).toMatchObject({
      error: { cyclone: { problems: [expect.stringContaining('database')] } },
    });
  });
});
