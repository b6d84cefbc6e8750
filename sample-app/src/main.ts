import { resolve } from 'node:path';
import { NestFactory } from '@nestjs/core';
import { ClientClosedError } from 'nestjs-cyclone';
import { AppModule } from './app.module.js';
import { FolderDemo } from './demo/folder.demo.js';
import { OrderDemo } from './demo/order.demo.js';

const HOST = '127.0.0.1';

async function serve(): Promise<void> {
  const app = await NestFactory.create(AppModule, {
    logger: ['warn', 'error', 'fatal'],
    forceCloseConnections: true,
  });
  app.enableShutdownHooks();
  await app.listen(process.env.PORT ?? 3000, HOST);
  const url = await app.getUrl();
  console.log(`Listening on ${url}\nThe dashboard is at ${url}/cyclone`);
  await app.get(OrderDemo).run();
}

async function indexFolder(folder: string): Promise<void> {
  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['warn', 'error', 'fatal'] });
  app.enableShutdownHooks();
  try {
    // npm runs scripts in the package's directory, and says where it was called from.
    await app.get(FolderDemo).run(resolve(process.env.INIT_CWD ?? '.', folder));
  } finally {
    await app.close();
  }
}

const [folder] = process.argv.slice(2);
try {
  await (folder === undefined ? serve() : indexFolder(folder));
} catch (error) {
  // Stopping the app ends the demo's wait, which is no failure: the run goes on at the next start.
  if (!(error instanceof ClientClosedError)) {
    console.error(error instanceof Error ? error.message : error);
    process.exit(1);
  }
}
