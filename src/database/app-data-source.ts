import { Inject } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { DataSource } from 'typeorm';
import { findByMethods, moduleRefOf } from '../module/providers.js';

/** TypeORM marks its classes this way, so that they are recognised across copies of it. */
export function isDataSource(value: unknown): value is DataSource {
  return (value as Partial<DataSource> | undefined)?.['@instanceof'] === Symbol.for('DataSource');
}

/** The app's default TypeORM DataSource, if it has one. */
export async function findAppDataSource(modules: ModulesContainer): Promise<DataSource | undefined> {
  for (const { host, provider } of findByMethods(modules, ['createEntityManager', 'runMigrations'])) {
    // Nest may still be making it. Injection waits for that, and `moduleRef.get` does not.
    class Dependent {
      constructor(@Inject(provider.token) readonly dependency: unknown) {}
    }
    const { dependency } = await moduleRefOf(host).create(Dependent);
    if (isDataSource(dependency)) return dependency;
  }
  return undefined;
}
