import { ModuleRef, type ModulesContainer } from '@nestjs/core';

/** Nest's record of a module, and of one of its providers. Neither class is exported. */
export type NestModule = NonNullable<ReturnType<ModulesContainer['get']>>;
export type NestProvider = NonNullable<ReturnType<NestModule['providers']['get']>>;

export interface HostedProvider {
  readonly host: NestModule;
  readonly provider: NestProvider;
}

/** Every provider and controller of the app, without aliases. */
export function* providersOf(modules: ModulesContainer): Generator<HostedProvider> {
  for (const host of modules.values()) {
    for (const provider of [...host.providers.values(), ...host.controllers.values()]) {
      if (!provider.isAlias) yield { host, provider };
    }
  }
}

/** Finds a peer's provider by its class's own methods. That saves loading the peer, and survives minifying. */
export function findByMethods(modules: ModulesContainer, methods: readonly string[]): HostedProvider[] {
  return [...providersOf(modules)].filter(
    ({ provider: { token } }) =>
      typeof token === 'function' && methods.every((name) => Object.hasOwn(token.prototype ?? {}, name)),
  );
}

export function moduleRefOf(host: NestModule): ModuleRef {
  return host.getProviderByKey<ModuleRef>(ModuleRef).instance;
}

/** Whether the provider has one instance for the life of the app. */
export function isSingleton(provider: NestProvider): boolean {
  return provider.isDependencyTreeStatic() && !provider.isTransient;
}

/**
 * Nest starts modules in descending order of distance, and stops them in ascending order. Nest 12 first sorts by
 * `hooksPriority`, which it assigns just before the first hook, so that is pinned to the same value.
 */
export function setHookDistance(modules: ModulesContainer, type: object, distance: number): void {
  for (const host of modules.values()) {
    if (host.metatype !== type) continue;
    host.distance = distance;
    Object.defineProperty(host, 'hooksPriority', { configurable: true, get: () => distance, set: () => {} });
  }
}
