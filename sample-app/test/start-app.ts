import { Test, type TestingModule } from '@nestjs/testing';
import { CycloneClient } from 'nestjs-cyclone';
import { CycloneTester, CycloneTestingModule, sharedDatabase } from 'nestjs-cyclone/testing';
import { onTestFinished } from 'vitest';
import { AppModule } from '../src/app.module.js';
import { CONNECTION } from '../src/database.module.js';

/** The whole app on an empty in-memory database, until the test's end. */
export async function startApp(): Promise<{
  app: TestingModule;
  cyclone: CycloneClient;
  tester: CycloneTester;
}> {
  const app = await Test.createTestingModule({ imports: [AppModule, CycloneTestingModule.override()] })
    .overrideProvider(CONNECTION)
    .useValue({ ...sharedDatabase().typeOrmOptions(), dropSchema: true })
    .compile();
  onTestFinished(() => app.close());
  await app.init();
  return { app, cyclone: app.get(CycloneClient), tester: app.get(CycloneTester) };
}
