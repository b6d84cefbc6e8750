// A worker whose one step stops the process while its transaction holds a lock.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CycloneModule, Step, type StepContext } from 'nestjs-cyclone';

const { URL: database, SCHEMA: schema } = process.env;

@Step('post', { transactional: true })
class Post {
  async execute(_: number, { manager }: StepContext) {
    await manager.query(`LOCK ${schema}.ledger; INSERT INTO ${schema}.ledger VALUES (-1)`);
    console.log('locked');
    process.kill(process.pid, 'SIGSTOP');
  }
}

@Module({
  imports: [CycloneModule.forRoot({ database, schema, worker: { lease: '2s' } })],
  providers: [Post],
})
class App {}

const app = await NestFactory.createApplicationContext(App, { logger: ['warn'] });
process.once('SIGTERM', () => void app.close());
console.log('ready');
