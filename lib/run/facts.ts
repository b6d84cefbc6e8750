import type { Json } from '../values/payload.js';

/** An ended step or child of a node, as its history row has it. */
export interface EndedWork {
  readonly item: number;
  readonly input: Json;
  readonly output: Json;
  readonly childRunId: string | null;
}

/** Stored values that a rule may need beyond the run's own row. */
export type Need =
  | { readonly type: 'input' }
  | { readonly type: 'output'; readonly node: number }
  | { readonly type: 'chunk'; readonly node: number; readonly index: number }
  /** All items' outputs as one array, or null when it is past the payload limit. */
  | { readonly type: 'results'; readonly node: number }
  /** The next page, from item `from`, of a node's work that did or did not complete. Empty at the end. */
  | { readonly type: 'ended'; readonly node: number; readonly completed: boolean; readonly from: number };

export type Fact<N extends Need = Need> = N extends { type: 'ended' }
  ? readonly EndedWork[]
  : N extends { type: 'results' }
    ? Json | null
    : Json;

/** Whether the answer depends on which outcomes have reached history so far. */
export function readsHistory(need: Need): boolean {
  return need.type === 'results' || need.type === 'ended';
}

function keyOf(need: Need): string | number {
  if (need.type === 'output') return need.node;
  return need.type === 'input' ? need.type : Object.values(need).join();
}

function sizeOf(fact: Fact): number {
  if (typeof fact === 'string') return fact.length;
  return fact?.reduce((bytes, { input, output }) => bytes + input.length + output.length, 0) ?? 0;
}

/** The stored values of one run that are in hand. */
export class Facts {
  /** Roughly the memory that they take. */
  bytes = 0;
  readonly #known = new Map<string | number, Fact>();

  get<N extends Need>(need: N): Fact<N> | undefined {
    return this.#known.get(keyOf(need)) as Fact<N> | undefined;
  }

  set<N extends Need>(need: N, fact: Fact<N>): this {
    this.#known.set(keyOf(need), fact);
    this.bytes += sizeOf(fact);
    return this;
  }

  copy(): Facts {
    const copy = new Facts();
    for (const [key, fact] of this.#known) copy.#known.set(key, fact);
    copy.bytes = this.bytes;
    return copy;
  }
}
