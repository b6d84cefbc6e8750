import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DynamicModule, Type } from '@nestjs/common';
import { ModulesContainer, NestFactory } from '@nestjs/core';
import type { Engine } from '../../lib/engine.js';
import { messageOf } from '../../lib/store/failures.js';
import { ConfigurationError } from '../../lib/values/errors.js';
import type { CycloneOptions } from '../module/cyclone-options.js';
import { setInspecting } from '../module/inspection.js';
import { setHookDistance } from '../module/providers.js';
import type { EngineOverride } from '../module/runtime.js';
import { ENGINE_OVERRIDE } from '../module/tokens.js';

/** Ends the boot once Cyclone has found the app's steps and workflows. */
const FAR_ENOUGH = new Error('The registry is full');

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
  let engine: Engine | undefined;
  const override: EngineOverride = {
    configure: async (options) => ({ ...options, ...overrides }),
    attach: (attached) => void (engine = attached),
    wrap: (handler) => handler,
    dispose: async () => {},
  };
  const provideOverride = (modules: ModulesContainer): EngineOverride => {
    // Only Cyclone's own module is further, so its hook runs first and this one second.
    setHookDistance(modules, Inspection, Number.MAX_VALUE);
    return override;
  };
  const inspection: DynamicModule = {
    module: Inspection,
    global: true,
    imports: [await loadRootModule(file)],
    providers: [{ provide: ENGINE_OVERRIDE, inject: [ModulesContainer], useFactory: provideOverride }],
    exports: [ENGINE_OVERRIDE],
  };
  try {
    await NestFactory.createApplicationContext(inspection, { logger: false, abortOnError: false }).catch(
      (error: unknown) => {
        if (error !== FAR_ENOUGH) throw error;
      },
    );
    if (!engine)
      throw new ConfigurationError(
        `The module in ${file} does not import CycloneModule.forRoot. Give the root module.`,
      );
    return await use(engine);
  } finally {
    await engine?.close();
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
