import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DynamicModule, Type } from '@nestjs/common';
import { ModulesContainer, NestFactory } from '@nestjs/core';
import type { Engine } from '../../lib/engine.js';
import { ConfigurationError } from '../../lib/values/errors.js';
import { messageOf } from '../../lib/values/text.js';
import type { CycloneOptions } from '../module/cyclone-options.js';
import { setInspecting } from '../module/inspection.js';
import { providersOf, setHookDistance } from '../module/providers.js';
import type { EngineOverride, EngineHost } from '../module/engine-host.js';
import { ENGINE_OVERRIDE, ENGINE_HOST } from '../module/tokens.js';

const FAR_ENOUGH = new Error('Every provider is constructed');

/** Its hook comes before any of the app's, and ends the boot. */
class Inspection {
  onModuleInit(): never {
    throw FAR_ENOUGH;
  }
}

/**
 * Lends `use` the engine of an app whose providers are constructed, but none of whose lifecycle hooks has run.
 * `overrides` replace the app's own options.
 */
export async function inspectApp<T>(
  file: string,
  overrides: CycloneOptions,
  use: (engine: Engine) => T | Promise<T>,
): Promise<T> {
  setInspecting(true);
  await keepTypeOrmOffline();
  let modules!: ModulesContainer;
  const override: EngineOverride = {
    configure: async (options) => ({ ...options, ...overrides }),
    attach: () => {},
    wrap: (handler) => handler,
    dispose: async () => {},
  };
  const provideOverride = (container: ModulesContainer): EngineOverride => {
    modules = container;
    setHookDistance(modules, Inspection, Infinity);
    return override;
  };
  const inspection: DynamicModule = {
    module: Inspection,
    global: true,
    imports: [await loadRootModule(file)],
    providers: [{ provide: ENGINE_OVERRIDE, inject: [ModulesContainer], useFactory: provideOverride }],
    exports: [ENGINE_OVERRIDE],
  };
  const options = { logger: false, abortOnError: false } as const;
  await NestFactory.createApplicationContext(inspection, options).catch((error: unknown) => {
    if (error !== FAR_ENOUGH) throw error;
  });
  const found = [...providersOf(modules)].find(({ provider }) => provider.token === ENGINE_HOST);
  if (!found)
    throw new ConfigurationError(
      `The module in ${file} does not import CycloneModule.forRoot. Give the root module.`,
    );
  const host = found.provider.instance as EngineHost;
  try {
    await host.register();
    return await use(host.engine);
  } finally {
    await host.close();
  }
}

async function loadRootModule(file: string): Promise<Type | DynamicModule> {
  const loaded = (await import(pathToFileURL(resolve(file)).href).catch((cause: unknown) => {
    throw new ConfigurationError(
      `Cannot load ${file}: ${messageOf(cause)}\nBuild the app, and give its compiled root module, such as dist/app.module.js.`,
      { cause },
    );
  })) as { AppModule?: Type; default?: { AppModule?: Type; default?: Type } };
  // A CommonJS file's exports are its default export.
  const root = loaded.AppModule ?? loaded.default?.AppModule ?? loaded.default?.default ?? loaded.default;
  if (typeof root === 'function' || (root && 'module' in root)) return root as Type | DynamicModule;
  throw new ConfigurationError(`${file} must export the root module as AppModule, or as its default.`);
}

/** A DataSource that starts may synchronize its schema or run migrations. Cyclone needs only its options. */
async function keepTypeOrmOffline(): Promise<void> {
  const { DataSource } = await import('typeorm');
  DataSource.prototype.initialize = async function (this: InstanceType<typeof DataSource>) {
    return this;
  };
}
