import type { Session } from '../store/connection/session.js';
import { readTime } from '../store/steps/survey.js';

const TOLERANCE = 1000;

/** The database's time, carried forward by the monotonic clock between statements. The process's own is never used. */
export class Clock {
  #offset = Date.now() - performance.now();
  #wallOffset = NaN;
  #lastAskedAt = 0;

  now(): number {
    return Math.ceil(performance.now() + this.#offset);
  }

  /** Whether the process may have been suspended, which stops the monotonic clock, since the last reading. */
  get isDoubtful(): boolean {
    return !(Math.abs(Date.now() - performance.now() - this.#wallOffset) < TOLERANCE);
  }

  /** The database showed `time` at some moment since `askedAt`: move by as little as that requires. */
  observe(time: number, askedAt: number): void {
    // Replies overtake one another, and an older one would undo a jump, such as the test kit makes.
    if (askedAt < this.#lastAskedAt) return;
    this.#lastAskedAt = askedAt;
    const now = performance.now();
    this.#offset = Math.min(Math.max(this.#offset, time - now), time + 1 - askedAt);
    this.#wallOffset = Date.now() - now;
  }

  async read(session: Session): Promise<void> {
    const askedAt = performance.now();
    this.observe((await readTime(session))!, askedAt);
  }
}
