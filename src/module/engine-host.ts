import { Logger } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { Engine } from '../../lib/engine.js';
import type { Propagator } from '../../lib/options.js';
import type { Handler } from '../../lib/registry/handler.js';
import { ConfigurationError } from '../../lib/values/errors.js';
import { resolveDatabase } from '../database/resolve-database.js';
import { StepTransactions } from '../database/step-transactions.js';
import { findTelemetry } from '../telemetry/telemetry.js';
import type { ContextPropagation, CycloneOptions } from './cyclone-options.js';
import { explore } from './explorer.js';
import { isInspecting } from './inspection.js';
import { ENGINE } from './tokens.js';

/** How the test kit changes an app's engine. */
export interface EngineOverride {
  configure(options: CycloneOptions): Promise<CycloneOptions>;
  attach(engine: Engine): void;
  wrap(handler: Handler): Handler;
  /** Called last, once the engine has closed. */
  dispose(): Promise<void>;
}

/** One app's engine, and what must open and close with it. */
export class EngineHost {
  private closing: Promise<void> | undefined;
  private stopMetrics: (() => void) | undefined;

  private constructor(
    readonly engine: Engine,
    readonly transactions: StepTransactions,
    private readonly modules: ModulesContainer,
    private readonly logger: Logger,
    private readonly override: EngineOverride | undefined,
  ) {}

  /** Opens the database before any hook runs, so that every provider can enqueue in `onModuleInit`. */
  static async open(
    given: CycloneOptions,
    modules: ModulesContainer,
    override?: EngineOverride,
  ): Promise<EngineHost> {
    refuseSecondRoot(modules);
    const { context, propagators = [], ...options } = (await override?.configure(given)) ?? given;
    const resolved = await resolveDatabase(options, modules);
    const logger = new Logger('Cyclone');
    const telemetry = await findTelemetry(logger);
    const engine = new Engine({
      ...options,
      database: resolved.database,
      schema: resolved.schema,
      logger,
      propagators: [...telemetry.propagators, ...propagators, ...(context ? [toPropagator(context)] : [])],
    });
    override?.attach(engine);
    const host = new EngineHost(engine, new StepTransactions(resolved, modules), modules, logger, override);
    host.stopMetrics = telemetry.observe(engine);
    if (!isInspecting()) await host.orClose(() => engine.open());
    return host;
  }

  /** Fills the registry from the app's providers. */
  register(): Promise<void> {
    return this.orClose(() => {
      const { handlers, workflows } = explore(this.modules, this.logger);
      for (const found of handlers) {
        const handler = { ...found, transact: this.transactions.transact };
        this.engine.registry.addHandler(this.override?.wrap(handler) ?? handler);
      }
      for (const { declaration, source, instance } of workflows) {
        this.engine.registry.addWorkflow(declaration, source, instance);
      }
    });
  }

  boot(): Promise<void> {
    return this.orClose(() => this.engine.boot());
  }

  /** Never rejects, since a shutdown hook that throws stops the app's other hooks. */
  close(): Promise<void> {
    return (this.closing ??= this.engine
      .close()
      .finally(this.stopMetrics)
      .then(() => this.transactions.close())
      .finally(() => this.override?.dispose())
      .catch((error: unknown) => this.logger.warn(`Could not close cleanly: ${String(error)}`)));
  }

  /** Nest runs no shutdown hook after a failed boot, and open connections would keep the process alive. */
  private async orClose(action: () => void | Promise<void>): Promise<void> {
    try {
      await action();
    } catch (error) {
      await this.close();
      throw error;
    }
  }
}

function refuseSecondRoot(modules: ModulesContainer): void {
  const roots = [...modules.values()].filter((module) => module.providers.has(ENGINE));
  if (roots.length <= 1) return;
  throw new ConfigurationError(
    `CycloneModule.forRoot is imported ${roots.length} times. Import it once, in the root module, and use CycloneModule.forFeature elsewhere. To test an app that already imports it, use CycloneTestingModule.override().`,
  );
}

function toPropagator(context: ContextPropagation): Propagator {
  return {
    name: 'context',
    capture: () => context.capture(),
    restore: (value, run) => (value === undefined ? run() : context.restore(value, run)),
  };
}
