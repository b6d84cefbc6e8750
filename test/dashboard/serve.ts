import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { DynamicModule, INestApplication, Provider } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { CycloneClient, CycloneModule } from 'nestjs-cyclone';
import { CycloneDashboardModule, localOnly } from 'nestjs-cyclone/dashboard';
import { onTestFinished } from 'vitest';
import type { FeatureWorkflow } from '../../src/module/explorer.js';
import { testDatabase } from '../support/database.js';

export const chromiumPath = (process.env.PATH ?? '')
  .split(delimiter)
  .map((directory) => join(directory, 'chromium'))
  .find((path) => existsSync(path));

interface ServeOptions {
  dashboard?: DynamicModule;
  platform?: 'express' | 'fastify';
  ignoreTrailingSlash?: boolean;
  providers?: Provider[];
  workflows?: FeatureWorkflow[];
  configure?: (app: INestApplication) => void;
}

/** A Nest app with the dashboard, on a free loopback port until the test's end. */
export async function serve(options: ServeOptions = {}) {
  const {
    dashboard = CycloneDashboardModule.forRoot({ authorize: localOnly }),
    providers,
    workflows = [],
  } = options;
  const { database, schema } = await testDatabase();
  const module = await Test.createTestingModule({
    imports: [
      CycloneModule.forRoot({ database, schema, build: 'abc123' }),
      CycloneModule.forFeature({ workflows }),
      dashboard,
    ],
    providers,
  }).compile();
  const adapter =
    options.platform === 'fastify'
      ? new FastifyAdapter({
          forceCloseConnections: true,
          routerOptions: { ignoreTrailingSlash: options.ignoreTrailingSlash },
        })
      : new ExpressAdapter();
  const app = module.createNestApplication(adapter, { logger: false, forceCloseConnections: true });
  onTestFinished(() => app.close());
  options.configure?.(app);
  await app.listen(0, '127.0.0.1');
  const origin = await app.getUrl();
  return { app, origin, url: `${origin}/cyclone`, cyclone: app.get(CycloneClient) };
}

export function post(url: string, body: unknown, headers: Record<string, string> = {}) {
  return fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
  });
}

export async function getJson(url: string): Promise<any> {
  return (await fetch(url)).json();
}
