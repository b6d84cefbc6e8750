import type { ModulesContainer } from '@nestjs/core';
import type { SchedulerRegistry } from '@nestjs/schedule';
import type { Engine } from '../../lib/engine.js';
import { findByMethods } from './providers.js';

const PREFIX = 'cyclone:';

/**
 * Makes the app's SchedulerRegistry, if it has one, list the timers of these scanners and no others. Importing
 * `ScheduleModule.forRoot()` here would run each of the app's cron jobs twice.
 */
export function listScanners(modules: ModulesContainer, scanners: Engine['scanners']): void {
  const [found] = findByMethods(modules, ['addCronJob', 'addInterval']);
  const registry = found?.provider.instance as Partial<SchedulerRegistry> | undefined;
  for (const name of registry?.getIntervals?.() ?? []) {
    if (name.startsWith(PREFIX)) registry?.deleteInterval?.(name);
  }
  for (const { name, timer } of scanners) registry?.addInterval?.(PREFIX + name, timer);
}
