export interface Turn {
  /** Resolves when every earlier turn on the same names has ended. Undefined if there is none. */
  readonly ready?: Promise<unknown>;
  /** May be called early, and more than once. Later turns still wait for earlier ones. */
  end(): void;
}

/** Puts callers in the order that they asked, for each name that they share. */
export class Turns {
  readonly #last = new Map<unknown, Promise<void>>();

  get isAnyTaken(): boolean {
    return this.#last.size > 0;
  }

  isTaken(name: unknown): boolean {
    return this.#last.has(name);
  }

  take(names: Iterable<unknown>): Turn {
    const own = new Set(names);
    const earlier = new Set<Promise<void>>();
    const { promise: ended, resolve } = Promise.withResolvers<void>();
    for (const name of own) {
      const last = this.#last.get(name);
      if (last) earlier.add(last);
      this.#last.set(name, ended);
    }
    const pass = (): void => {
      for (const name of own) if (this.#last.get(name) === ended) this.#last.delete(name);
      resolve();
    };
    if (earlier.size === 0) return { end: pass };
    const ready = Promise.all(earlier);
    return { ready, end: () => void ready.then(pass) };
  }
}
