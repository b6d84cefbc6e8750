import type { ExistingProvider, Type } from '@nestjs/common';

const COPIES = Symbol.for('nestjs-cyclone.class-copies');

function copiesOf(name: string): Set<Type> {
  const shared = globalThis as { [COPIES]?: Map<string, Set<Type>> };
  const byName = (shared[COPIES] ??= new Map<string, Set<Type>>());
  return byName.getOrInsert(name, new Set());
}

/** Announces this build's copy of a class that users inject, since the ESM and CommonJS builds each have one. */
export function announceClass(name: string, token: Type): void {
  copiesOf(name).add(token);
}

/** Providers that make every other announced copy of a class inject the same instance. */
export function aliasesOf(name: string, token: Type): ExistingProvider[] {
  return [...copiesOf(name)]
    .filter((copy) => copy !== token)
    .map((copy) => ({ provide: copy, useExisting: token }));
}
