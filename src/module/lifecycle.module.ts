import { Inject, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { isInspecting } from './inspection.js';
import { setHookDistance } from './providers.js';
import type { EngineHost } from './engine-host.js';
import { listScanners } from './scheduler-listing.js';
import { ENGINE_HOST } from './tokens.js';

/**
 * Starts the worker after every other module has booted, and drains it before any is destroyed.
 * It is a module of its own because Nest starts global modules first and stops them last.
 */
@Module({})
export class CycloneLifecycleModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    @Inject(ENGINE_HOST) private readonly host: EngineHost,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    setHookDistance(modules, CycloneLifecycleModule, -1);
    host.engine.onScannersChanged = () => listScanners(modules, host.engine.scanners);
  }

  async onApplicationBootstrap(): Promise<void> {
    if (!isInspecting()) await this.host.boot();
  }

  onModuleDestroy(): Promise<void> {
    return this.host.engine.drain();
  }
}
