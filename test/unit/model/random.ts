import { createHash } from 'node:crypto';

/** Choices that depend on nothing but the seed. */
export class Random {
  #state: number;

  constructor(seed: string) {
    this.#state = createHash('sha256').update(seed).digest().readUInt32BE();
  }

  /** A whole number from 0 up to, but not including, `bound`. */
  below(bound: number) {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * bound);
  }

  chance(percent: number) {
    return this.below(100) < percent;
  }

  pick<const T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]!;
  }
}
