import { randomBytes } from 'node:crypto';
import type { ModulesContainer } from '@nestjs/core';
import pg from 'pg';
import type { Engine } from '../../lib/engine.js';
import type { Handler } from '../../lib/registry/handler.js';
import { dropSchemaStatement } from '../../lib/store/test-kit.js';
import { findAppDataSource } from '../database/app-data-source.js';
import type { CycloneOptions } from '../module/cyclone-options.js';
import type { EngineOverride } from '../module/engine-host.js';
import { Driver } from './driver.js';
import { Interceptions } from './interceptions.js';
import { sharedDatabase } from './shared-database.js';

/** Moves an app's engine to a schema of its own, and puts it under the tester's control. */
export class TestOverride implements EngineOverride {
  driver!: Driver;
  readonly interceptions = new Interceptions(() => this.driver.crash());
  private engine?: Engine;

  constructor(
    private readonly options: CycloneOptions,
    private readonly modules: ModulesContainer,
  ) {}

  async configure(app: CycloneOptions): Promise<CycloneOptions> {
    const { database, schema, worker, steps } = this.options;
    // The app's transactions can carry enqueues only if Cyclone is on the same database.
    const dataSource = await findAppDataSource(this.modules);
    return {
      ...app,
      listenDatabase: undefined,
      migrate: true,
      ...this.options,
      database: database ?? (dataSource?.options.type === 'postgres' ? dataSource : sharedDatabase()),
      schema: schema ?? `cyclone_test_${randomBytes(8).toString('hex')}`,
      // One worker stands in for the whole fleet, and a test should not wait long for a stuck handler.
      worker: { ...app.worker, queues: undefined, shutdownTimeout: '1s', ...worker },
      steps: { ...app.steps, ...steps },
    };
  }

  attach(engine: Engine): void {
    this.engine = engine;
    engine.driver = this.driver = new Driver(engine);
  }

  wrap(handler: Handler): Handler {
    return this.interceptions.wrap(handler);
  }

  /** Drops the schema, unless the test chose it. */
  async dispose(): Promise<void> {
    const runtime = this.engine?.runtime;
    if (!runtime?.schema || this.options.schema !== undefined) return;
    const client = new pg.Client(runtime.settings.connection);
    await client.connect();
    try {
      await client.query(dropSchemaStatement(runtime.schema));
    } finally {
      await client.end();
    }
  }
}
