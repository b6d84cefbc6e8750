import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CycloneClient, CycloneModule } from 'nestjs-cyclone';
import library from './library.cjs';

@Module({
  imports: [CycloneModule.forRoot(), CycloneModule.forFeature({ workflows: [library.Twice] })],
  providers: [library.Doubler],
})
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule, { logger: ['error'] });
const client = app.get(CycloneClient);
const result = await (await client.submit(library.Twice, 2)).result();
const error: unknown = await (
  await client.submit(library.Twice, -1)
)
  .result({ timeout: '30s' })
  .catch((thrown) => thrown);
console.log(
  JSON.stringify({
    twoCopies: !Object.is(CycloneClient, library.cyclone.CycloneClient),
    oneClient: Object.is(client, app.get(library.Doubler).client),
    result,
    recognised: error instanceof library.cyclone.RunFailedError,
  }),
);
await app.close();
