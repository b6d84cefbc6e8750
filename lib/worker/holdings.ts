import type { HeldStep } from './capacity.js';
import { Roster } from './roster.js';

/** Steps held past this many make the worker stop taking more, as when outcomes cannot be written fast enough. */
const MAX_UNWRITTEN = 8000;
const MAX_UNWRITTEN_BYTES = 64 * 2 ** 20;

/** Every step that is leased to this worker, and every statement under way that may lease it more. */
export class Holdings {
  readonly steps = new Roster<HeldStep>();
  /** Claims and hand-offs whose answer has not come. */
  readonly leasing = new Set<symbol>();
  /** Outcomes that wait to be written. */
  unwritten = 0;
  unwrittenBytes = 0;
  #suspects = 0;
  #onEmpty: (() => void)[] = [];

  get isEmpty(): boolean {
    return this.steps.size === 0 && this.leasing.size === 0;
  }

  get isBackedUp(): boolean {
    return this.unwritten >= MAX_UNWRITTEN || this.unwrittenBytes >= MAX_UNWRITTEN_BYTES;
  }

  /** A suspect counts until its outcome is safe, or the next suspect's crash would be held against it. */
  get hasSuspect(): boolean {
    return this.#suspects > 0;
  }

  add(step: HeldStep): void {
    this.steps.add(step);
    if (step.suspect) this.#suspects++;
  }

  /** Gives a step's room back to its pool. */
  unload(step: HeldStep): void {
    if (step.weight > 0) step.pool.add(step.weight, -1);
    step.weight = 0;
  }

  remove(step: HeldStep): void {
    this.unload(step);
    if (this.steps.delete(step) && step.suspect) this.#suspects--;
    this.#check();
  }

  /** Gives the function to call once the statement's steps are held, or known not to be leased. */
  beginLeasing(): () => void {
    const statement = Symbol();
    this.leasing.add(statement);
    return () => {
      this.leasing.delete(statement);
      this.#check();
    };
  }

  whenEmpty(): Promise<void> {
    return this.isEmpty ? Promise.resolve() : new Promise((resolve) => this.#onEmpty.push(resolve));
  }

  #check(): void {
    if (this.#onEmpty.length > 0 && this.isEmpty) for (const resolve of this.#onEmpty.splice(0)) resolve();
  }
}
