import { Module, type DynamicModule } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { CycloneOptions } from '../module/cyclone-options.js';
import { CycloneModule } from '../module/cyclone.module.js';
import type { EngineHost } from '../module/engine-host.js';
import { ENGINE_OVERRIDE, ENGINE_HOST } from '../module/tokens.js';
import { CycloneTester } from './cyclone-tester.js';
import { TestOverride } from './test-override.js';

/**
 * Runs the real engine in a throwaway schema, and provides `CycloneTester`. The database is the `database`
 * option, else the app's TypeORM DataSource, else an embedded one in memory.
 *
 * @example
 * const app = await Test.createTestingModule({ imports: [CycloneTestingModule.forRoot()], providers: [Pages] }).compile();
 * await app.init();
 */
@Module({})
export class CycloneTestingModule {
  /** In place of `CycloneModule.forRoot`. */
  static forRoot(options: CycloneOptions = {}): DynamicModule {
    return { ...CycloneTestingModule.override(options), imports: [CycloneModule.forRoot()] };
  }

  /**
   * Beside a module that calls `CycloneModule.forRoot` itself. Its options stay, except for its database and schema.
   *
   * @example
   * Test.createTestingModule({ imports: [AppModule, CycloneTestingModule.override()] });
   */
  static override(options: CycloneOptions = {}): DynamicModule {
    return {
      module: CycloneTestingModule,
      global: true,
      providers: [
        {
          provide: ENGINE_OVERRIDE,
          inject: [ModulesContainer],
          useFactory: (modules: ModulesContainer) => new TestOverride(options, modules),
        },
        {
          provide: CycloneTester,
          inject: [ENGINE_HOST, ENGINE_OVERRIDE],
          useFactory: ({ engine, transactions }: EngineHost, override: TestOverride) =>
            new CycloneTester(engine, transactions.transact, override),
        },
      ],
      exports: [ENGINE_OVERRIDE, CycloneTester],
    };
  }
}
