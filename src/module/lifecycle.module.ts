import { Inject, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { isInspecting } from './inspection.js';
import { setHookDistance } from './providers.js';
import type { Runtime } from './runtime.js';
import { listScanners } from './scheduler-listing.js';
import { RUNTIME } from './tokens.js';

/**
 * Starts the worker after every other module has booted, and drains it before any is destroyed.
 * It is a module of its own because Nest starts global modules first and stops them last.
 */
@Module({})
export class CycloneLifecycleModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    @Inject(RUNTIME) private readonly runtime: Runtime,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    setHookDistance(modules, CycloneLifecycleModule, -1);
    runtime.engine.onScannersChanged = () => listScanners(modules, runtime.engine.scanners);
  }

  async onApplicationBootstrap(): Promise<void> {
    if (!isInspecting()) await this.runtime.boot();
  }

  onModuleDestroy(): Promise<void> {
    return this.runtime.engine.drain();
  }
}
