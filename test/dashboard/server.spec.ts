import { once } from 'node:events';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import {
  Inject,
  Injectable,
  Module,
  SetMetadata,
  VersioningType,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { defineStep, defineWorkflow, NonRetryableError } from 'nestjs-cyclone';
import { createDashboardHandler, CycloneDashboardModule, localOnly } from 'nestjs-cyclone/dashboard';
import { describe, expect, it, onTestFinished } from 'vitest';
import { bootApp, handler } from '../support/app.js';
import { getJson, post, serve } from './serve.js';

const Idle = defineStep<unknown, void>('idle');
const ACTIONS = ['control', 'signal', 'bulk', 'queue', 'schedule', 'trigger', 'kind'];

@Injectable()
class RoleGuard {
  constructor(@Inject(Reflector) private readonly reflector: Reflector) {}

  canActivate(context: ExecutionContext) {
    const { headers } = context.switchToHttp().getRequest();
    return headers['x-role'] === this.reflector.get('role', context.getClass());
  }
}

describe.each(['express', 'fastify'] as const)('the dashboard on %s', (platform) => {
  it('serves its page, files and API under a path and a global prefix', async () => {
    const { origin, cyclone } = await serve({
      platform,
      dashboard: CycloneDashboardModule.forRoot({ path: 'ops/api', authorize: localOnly }),
      configure: (app) =>
        app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
    });
    const url = `${origin}/api/ops/api`;
    for (const address of [url, `${url}/`]) {
      const page = await fetch(address);
      expect(page.headers.get('content-security-policy')).toContain("default-src 'none'; script-src 'self';");
      const links = [...(await page.text()).matchAll(/(?:src|href)="(.*?)"/g)].map(
        ([, link]) => new URL(link!, address),
      );
      const types = await Promise.all(
        links.map(async (link) => (await fetch(link)).headers.get('content-type')),
      );
      expect(types.join()).toMatch(/image\/svg.*text\/javascript.*text\/css/);
    }
    expect((await fetch(`${url}/no/such/file`)).status).toBe(404);
    const run = await cyclone.enqueue(Idle, 1);
    expect(await (await post(`${url}/api/control`, { id: run.id, action: 'pause' })).json()).toMatchObject({
      state: 'paused',
    });
  });

  it('puts the page and the API behind its guards', async () => {
    const { url } = await serve({
      platform,
      dashboard: CycloneDashboardModule.forRoot({
        guards: [RoleGuard],
        decorators: [SetMetadata('role', 'admin')],
      }),
    });
    for (const path of ['', '/', '/api/runs']) {
      expect((await fetch(url + path)).status).toBe(403);
      expect((await fetch(url + path, { headers: { 'x-role': 'admin' } })).status).toBe(200);
    }
    expect((await post(`${url}/api/queue`, { name: 'mail', action: 'pause' })).status).toBe(403);
  });

  it("lets authorize, from another provider, decide by the framework's request", async () => {
    @Module({
      providers: [{ provide: 'ACCESS', useValue: { admin: true, viewer: 'read-only', odd: 'yes' } }],
      exports: ['ACCESS'],
    })
    class AccessModule {}
    const { url } = await serve({
      platform,
      dashboard: CycloneDashboardModule.forRootAsync<{ query: { as: string } }>({
        imports: [AccessModule],
        inject: ['ACCESS'],
        useFactory: (access: Record<string, boolean>) => ({
          authorize: async ({ query }) => access[query.as]!,
        }),
      }),
    });
    const statuses = async (who: string) => [
      (await fetch(`${url}?as=${who}`)).status,
      (await fetch(`${url}/api/runs?as=${who}`)).status,
      (await post(`${url}/api/queue?as=${who}`, { name: 'mail', action: 'pause' })).status,
    ];
    expect(await statuses('admin')).toEqual([200, 200, 200]);
    expect(await statuses('viewer')).toEqual([200, 200, 403]);
    expect(await statuses('odd')).toEqual([403, 403, 403]);
    expect(await statuses('nobody')).toEqual([403, 403, 403]);
  });

  it('changes nothing for another site, even where the app allows CORS', async () => {
    const { url, origin, cyclone } = await serve({
      platform,
      configure: (app) => app.enableCors({ origin: true }),
    });
    const pause = { name: 'mail', action: 'pause' };
    const foreign: Record<string, string>[] = [
      { 'sec-fetch-site': 'cross-site' },
      { 'sec-fetch-site': 'same-site' },
      { origin: 'https://other.example' },
      { origin: 'null' },
    ];
    for (const headers of foreign) {
      expect((await post(`${url}/api/queue`, pause, headers)).status).toBe(403);
      expect((await fetch(`${url}/api/runs`, { headers })).status).toBe(403);
    }
    const asForm = await fetch(`${url}/api/queue`, { method: 'POST', body: new URLSearchParams(pause) });
    expect(asForm.status).toBe(400);
    expect((await fetch(`${url}/api/queue?name=mail&action=pause`)).status).toBe(404);
    expect(await cyclone.queues.list()).toEqual([]);
    expect((await post(`${url}/api/queue`, pause, { origin })).status).toBe(200);
  });
});

describe('the dashboard', () => {
  it('has both its addresses where Fastify ignores trailing slashes', async () => {
    const { url } = await serve({ platform: 'fastify', ignoreTrailingSlash: true });
    for (const path of ['', '/', '/api/runs']) expect((await fetch(url + path)).status).toBe(200);
  });

  it.each([{}, { guards: [] }])('refuses to be mounted unprotected: %j', async (options) => {
    await expect(serve({ dashboard: CycloneDashboardModule.forRoot(options) })).rejects.toThrow(
      'must be protected',
    );
  });

  it('refuses a setting that is given beside useFactory, where it would protect nothing', () => {
    const options = { readOnly: true, useFactory: () => ({ authorize: localOnly }) };
    expect(() => CycloneDashboardModule.forRootAsync(options)).toThrow(/unknown option "readOnly"/);
  });

  it('refuses every action when it is read-only', async () => {
    const { url } = await serve({
      dashboard: CycloneDashboardModule.forRoot({ authorize: localOnly, readOnly: true }),
    });
    for (const action of ACTIONS)
      expect(await (await post(`${url}/api/${action}`, {})).json()).toMatchObject({ code: 'READ_ONLY' });
  });

  it('passes every payload and error through redact', async () => {
    const Leak = defineStep<unknown, unknown>('leak');
    const fields = new Set<string>();
    const { url, cyclone } = await serve({
      dashboard: CycloneDashboardModule.forRoot({
        authorize: localOnly,
        redact: (_, { field }) => (fields.add(field), 'hidden'),
      }),
      workflows: [
        defineWorkflow('leaky', (w) =>
          w.step('second', Leak, 'SECRET fail', { after: [w.step('first', Leak, w.input)] }),
        ),
      ],
      providers: [
        handler(Leak, (input) => {
          if (input !== 'SECRET fail') return input;
          throw new NonRetryableError('SECRET', { cause: new Error('SECRET') });
        }),
      ],
    });
    const options = { metadata: { user: 'SECRET' } };
    const runs = [
      await cyclone.submit('leaky', 'SECRET', options),
      await cyclone.enqueue(Leak, 'SECRET', options),
    ];
    for (const run of runs) {
      await run.finished();
      for (const route of ['runs', 'run', 'payloads', 'steps']) {
        const text = await (await fetch(`${url}/api/${route}?id=${run.id}`)).text();
        expect(text).toContain('hidden');
        expect(text).not.toContain('SECRET');
      }
    }
    expect(fields).toEqual(new Set(['input', 'output', 'metadata', 'error']));
  });

  it("passes a retrying step's error in the list through redact", async () => {
    const { url, cyclone } = await serve({
      dashboard: CycloneDashboardModule.forRoot({
        authorize: localOnly,
        redact: (_, { field, name, nodeId }) => `${field} of ${name}.${nodeId}`,
      }),
      workflows: [defineWorkflow('leaky', (w) => w.step('first', 'leak', null))],
      providers: [handler('leak', () => Promise.reject(new Error('SECRET')), { retry: { delay: '1h' } })],
    });
    await cyclone.submit('leaky');
    const list = async () => JSON.stringify(await getJson(`${url}/api/runs`));
    await expect.poll(list, { timeout: 10_000 }).toContain('error of leaky.first');
    expect(await list()).not.toContain('SECRET');
  });

  it("passes a cancel's reason through redact", async () => {
    const { url, cyclone } = await serve({
      dashboard: CycloneDashboardModule.forRoot({ authorize: localOnly, redact: () => 'hidden' }),
    });
    const job = await cyclone.enqueue(Idle, 1);
    await job.cancel({ reason: 'SECRET' });
    const run = await getJson(`${url}/api/run?id=${job.id}`);
    expect(run).toMatchObject({ error: { message: 'hidden' }, nodes: [{ reason: 'hidden' }] });
  });

  it('spares runs made after a bulk action was counted', async () => {
    const { url, cyclone } = await serve();
    const [early] = await cyclone.enqueueMany(Idle, [1, 2]);
    const { matched, createdBefore } = await getJson(`${url}/api/preview?action=cancel&name=idle`);
    await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(createdBefore) + 20);
    const late = await cyclone.enqueue(Idle, 3);
    const result = await post(`${url}/api/bulk`, { action: 'cancel', name: 'idle', createdBefore });
    expect(await result.json()).toMatchObject({ changed: matched, matched: 2 });
    expect((await early!.describe()).state).toBe('cancelled');
    expect((await late.describe()).state).toBe('running');
  });

  it('shares a costly read between pages, and reads again after a change', async () => {
    const { url } = await serve();
    const [first, second] = await Promise.all([getJson(`${url}/api/queues`), getJson(`${url}/api/queues`)]);
    expect(second).toEqual(first);
    await post(`${url}/api/queue`, { name: 'mail', action: 'pause' });
    expect((await getJson(`${url}/api/queues`)).value).toMatchObject([{ name: 'mail' }]);
  });
});

describe('the plain handler', () => {
  async function listen(
    options: Parameters<typeof createDashboardHandler>[1] | { authorize: typeof localOnly },
  ) {
    const { cyclone } = await bootApp();
    const handle = createDashboardHandler(cyclone, options);
    const server = createServer((request, response) => void handle(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  it('with localOnly, refuses a foreign Host and a forwarded request', async () => {
    const url = await listen({ authorize: localOnly });
    const status = async (headers: Record<string, string>) =>
      (await once(get(url, { headers }), 'response'))[0].resume().statusCode;
    expect(await status({ host: 'localhost:80' })).toBe(200);
    expect(await status({ host: 'localhost.other.example' })).toBe(403);
    expect(await status({ 'x-real-ip': '192.0.2.1' })).toBe(403);
    expect(await status({ 'x-forwarded-for': '192.0.2.1' })).toBe(403);
  });

  it('answers bad input with its cause', async () => {
    const url = await listen({ authorize: localOnly });
    const id = crypto.randomUUID();
    const cases: [Promise<Response>, number, string][] = [
      [fetch(`${url}/api/run?id=${id}`), 404, id],
      [fetch(`${url}/api/run?id=7`), 400, 'UUID'],
      [fetch(`${url}/api/runs?state=lost`), 400, 'state'],
      [fetch(`${url}/api/runs?createdAfter=soon`), 400, 'must be a time'],
      [fetch(`${url}/api/runs?search=%00`), 400, 'key'],
      [fetch(`${url}/api/constructor`), 404, 'nothing at this address'],
      [fetch(`${url}/missing.js`), 404, 'nothing at this address'],
      [post(`${url}/api/control`, null), 400, 'must be an object'],
      [post(`${url}/api/control`, { id, action: 'result' }), 400, 'action'],
      [post(`${url}/api/bulk`, { action: 'cancel' }), 400, 'empty filter'],
      [post(`${url}/api/signal`, { id, name: 'go', payload: '{' }), 400, 'not valid JSON'],
      [post(`${url}/api/signal`, { payload: 'x'.repeat(2 ** 20) }), 413, '1 MiB'],
    ];
    for (const [request, status, words] of cases) {
      const response = await request;
      expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(words)]);
    }
  });

  it('stays closed when authorize throws, and keeps the cause from the page', async () => {
    const errors: unknown[] = [];
    const failure = new Error('The session store is down');
    const url = await listen({
      authorize: () => Promise.reject(failure),
      onError: (error) => errors.push(error),
    });
    const response = await fetch(`${url}/api/runs`);
    expect(response.status).toBe(500);
    expect(await response.text()).not.toContain('session store');
    expect(errors).toEqual([failure]);
  });
});
