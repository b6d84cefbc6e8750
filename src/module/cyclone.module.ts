import {
  Inject,
  Module,
  type DynamicModule,
  type FactoryProvider,
  type OnApplicationShutdown,
  type OnModuleInit,
  type Provider,
  type Type,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { CycloneClient } from '../../lib/client/cyclone-client.js';
import type { Engine } from '../../lib/engine.js';
import { CycloneEvents } from '../events/cyclone-events.js';
import { aliasesOf, announceClass } from './class-aliases.js';
import type { CycloneAsyncOptions, CycloneOptions, CycloneOptionsFactory } from './cyclone-options.js';
import type { FeatureWorkflow } from './explorer.js';
import { CycloneLifecycleModule } from './lifecycle.module.js';
import { setHookDistance } from './providers.js';
import { EngineHost } from './engine-host.js';
import { ENGINE, ENGINE_OVERRIDE, FEATURE_WORKFLOWS, MODULE_OPTIONS, ENGINE_HOST } from './tokens.js';

// Named by key, since a minifier renames classes.
const INJECTABLE_CLASSES = Object.entries<Type>({ CycloneClient, CycloneEvents });
for (const [name, token] of INJECTABLE_CLASSES) announceClass(name, token);

const ENGINE_PROVIDERS: FactoryProvider[] = [
  {
    provide: ENGINE_HOST,
    inject: [MODULE_OPTIONS, ModulesContainer, { token: ENGINE_OVERRIDE, optional: true }],
    useFactory: (...args: Parameters<typeof EngineHost.open>) => EngineHost.open(...args),
  },
  { provide: ENGINE, inject: [ENGINE_HOST], useFactory: (host: EngineHost) => host.engine },
  { provide: CycloneClient, inject: [ENGINE], useFactory: (engine: Engine) => engine.client },
  {
    provide: CycloneEvents,
    inject: [ENGINE],
    useFactory: (engine: Engine) => new CycloneEvents(engine.events),
  },
];

@Module({})
class CycloneFeatureModule {}

/**
 * Runs the app's `@Step` handlers and `@Workflow` classes, and provides `CycloneClient` and
 * `CycloneEvents` to every module.
 *
 * @example
 * @Module({ imports: [CycloneModule.forRoot({ database: process.env.DATABASE_URL })] })
 * export class AppModule {}
 */
@Module({})
export class CycloneModule implements OnModuleInit, OnApplicationShutdown {
  /** Import it once, in the root module. */
  static forRoot(options: CycloneOptions = {}): DynamicModule {
    return rootModule([{ provide: MODULE_OPTIONS, useValue: options }]);
  }

  /** `forRoot`, with options that come from other providers. */
  static forRootAsync(options: CycloneAsyncOptions): DynamicModule {
    return rootModule(optionsProviders(options), options.imports);
  }

  /**
   * Registers workflows made by `defineWorkflow`. A `@Workflow` class needs only to be a provider.
   *
   * @example
   * @Module({ imports: [CycloneModule.forFeature({ workflows: [checkout] })] })
   * export class OrdersModule {}
   */
  static forFeature({ workflows }: { workflows: readonly FeatureWorkflow[] }): DynamicModule {
    const classes = workflows.filter((workflow) => typeof workflow === 'function');
    const values = workflows.filter((workflow) => typeof workflow !== 'function');
    return {
      module: CycloneFeatureModule,
      providers: [...classes, { provide: FEATURE_WORKFLOWS, useValue: values }],
    };
  }

  /** @internal */
  constructor(
    @Inject(ENGINE_HOST) private readonly host: EngineHost,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    // Ahead of other global modules too: the registry fills first, and the client closes last.
    setHookDistance(modules, CycloneModule, Infinity);
  }

  onModuleInit(): Promise<void> {
    return this.host.register();
  }

  onApplicationShutdown(): Promise<void> {
    return this.host.close();
  }
}

function rootModule(options: Provider[], imports: DynamicModule['imports'] = []): DynamicModule {
  const exported = (): Provider[] => [
    ...ENGINE_PROVIDERS,
    ...INJECTABLE_CLASSES.flatMap(([name, token]) => aliasesOf(name, token)),
  ];
  return {
    module: CycloneModule,
    global: true,
    imports: [...imports, CycloneLifecycleModule],
    // Nest reads these when it makes the app, by which time the other build may have been loaded too.
    get providers() {
      return [...options, ...exported()];
    },
    get exports() {
      return exported();
    },
  };
}

function optionsProviders(options: CycloneAsyncOptions): Provider[] {
  if ('useFactory' in options) {
    const useFactory = options.useFactory as FactoryProvider['useFactory'];
    return [{ provide: MODULE_OPTIONS, inject: options.inject, useFactory }];
  }
  const fromFactory: Provider = {
    provide: MODULE_OPTIONS,
    inject: ['useClass' in options ? options.useClass : options.useExisting],
    useFactory: (factory: CycloneOptionsFactory) => factory.createCycloneOptions(),
  };
  return 'useClass' in options ? [options.useClass, fromFactory] : [fromFactory];
}
