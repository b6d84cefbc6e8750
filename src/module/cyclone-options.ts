import type { InjectionToken, ModuleMetadata, OptionalFactoryDependency, Type } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import type { EngineOptions, Propagator } from '../../lib/options.js';

/**
 * Carries values such as a request id or a tenant from the code that enqueues to every handler of
 * the run, its children included.
 *
 * @example
 * const context: ContextPropagation<string> = {
 *   capture: () => tenant.getStore(),
 *   restore: (id, run) => tenant.run(id, run),
 * };
 */
export interface ContextPropagation<Value = unknown> {
  /** Called at enqueue and submit. The value is stored with the run, so it follows the payload rule. */
  capture(): Value | undefined;
  /** Called around each attempt of a run for which `capture` gave a value. */
  restore<T>(value: Value, run: () => T): T;
}

/**
 * The options of `CycloneModule.forRoot`.
 *
 * @example
 * CycloneModule.forRoot({ database: process.env.DATABASE_URL, worker: { concurrency: 50 } });
 */
export interface CycloneOptions extends Omit<EngineOptions, 'database' | 'logger' | 'propagators'> {
  /** Omitted: the app's TypeORM DataSource, else `DATABASE_URL`. Cyclone always opens a pool of its own. */
  database?: EngineOptions['database'] | DataSource;
  context?: ContextPropagation;
  /** Named propagators, for integrations such as tracing that must not take the app's `context`. */
  propagators?: Propagator[];
}

/** A provider that makes the options, for `useClass` and `useExisting`. */
export interface CycloneOptionsFactory {
  createCycloneOptions(): CycloneOptions | Promise<CycloneOptions>;
}

/**
 * The options of `CycloneModule.forRootAsync`.
 *
 * @example
 * CycloneModule.forRootAsync({
 *   inject: [ConfigService],
 *   useFactory: (config: ConfigService) => ({ steps: config.get('steps') }),
 * });
 */
export type CycloneAsyncOptions = Pick<ModuleMetadata, 'imports'> &
  (
    | {
        useFactory: (...dependencies: any[]) => CycloneOptions | Promise<CycloneOptions>;
        inject?: (InjectionToken | OptionalFactoryDependency)[];
      }
    | { useClass: Type<CycloneOptionsFactory> }
    | { useExisting: InjectionToken<CycloneOptionsFactory> }
  );
