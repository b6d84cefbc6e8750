import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { RunFailedError } from 'nestjs-cyclone';
import { AppModule } from './app.module.js';
import { Shop } from './checkout.js';

async function visitDashboard(address: string) {
  const page = await fetch(address);
  const [, source] = /<script[^>]* src="([^"]+)"/.exec(await page.text())!;
  const script = await fetch(new URL(source, address));
  const api = await fetch(`${address}/api/queues`);
  await Promise.all([script.text(), api.json()]);
  return { page: page.status, script: script.status, api: api.status };
}

function describeFailure(error: unknown) {
  if (!(error instanceof RunFailedError)) throw error;
  return { name: error.name, cause: error.failure.name };
}

async function main() {
  const app = await NestFactory.create(AppModule, new ExpressAdapter(), { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  const shop = app.get(Shop);
  const result = await (await shop.order([1, 2, 3])).result();
  const failure = await (await shop.order([0])).result().catch(describeFailure);
  const dashboard = await visitDashboard(`${await app.getUrl()}/cyclone`);
  await app.close();
  console.log(JSON.stringify({ result, failure, dashboard }));
}

void main();
