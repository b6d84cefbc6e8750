import type { ExistingProvider, Type } from '@nestjs/common';

const COPIES = Symbol.for('nestjs-cyclone.class-copies');

function copiesOf(token: Type): Set<Type> {
  const shared = globalThis as { [COPIES]?: Map<string, Set<Type>> };
  const byName = (shared[COPIES] ??= new Map<string, Set<Type>>());
  const copies = byName.get(token.name) ?? new Set<Type>();
  byName.set(token.name, copies);
  return copies;
}

/** Announces this build's copy of a class that users inject, since the ESM and CommonJS builds each have one. */
export function announceClass(token: Type): void {
  copiesOf(token).add(token);
}

/** Providers that make every other announced copy of a class inject the same instance. */
export function aliasesOf(token: Type): ExistingProvider[] {
  return [...copiesOf(token)]
    .filter((copy) => copy !== token)
    .map((copy) => ({ provide: copy, useExisting: token }));
}
