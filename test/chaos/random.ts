import { createHash } from 'node:crypto';

/** Choices that follow from a seed. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  /** A whole number from `min` up to, but not including, `max`. */
  between(min: number, max: number): number {
    const bits = createHash('sha256').update(`${this.seed} ${this.draws++}`).digest().readUInt32BE();
    return min + (bits % (max - min));
  }

  oneIn(count: number): boolean {
    return this.between(0, count) === 0;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length)]!;
  }

  /** The name of an entry, in proportion to the weights. */
  weighted<Name extends string>(entries: Record<Name, { weight: number }>): Name {
    const names = Object.keys(entries) as Name[];
    return this.pick(names.flatMap((name) => Array<Name>(entries[name].weight).fill(name)));
  }
}
