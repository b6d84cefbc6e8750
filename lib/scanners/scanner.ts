import { Loop } from '../runtime/loop.js';
import type { ScannerName } from '../runtime/news.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Sql } from '../store/sql.js';
import { readTime } from '../store/steps/survey.js';

/** One background duty. Every worker runs all of them; none needs a leader. */
export interface Scanner {
  readonly name: ScannerName;
  /** A timestamp expression: when there is next something to do, or NULL. The worker's poll asks it. */
  readonly nextDue?: Sql;
  /** Milliseconds between the passes that it gets whatever it has been told. Default: a minute. */
  readonly interval?: number;
  /** Does one bounded batch, and says whether it found anything to do. */
  scan(): Promise<boolean>;
}

const INTERVAL = 60_000;
const MAX_RECHECK_DELAY = 1000;

/** A scanner on its supervised loop. */
export class RunningScanner {
  readonly name: ScannerName;
  readonly loop: Loop;
  readonly timer: NodeJS.Timeout;
  #fruitlessPasses = 0;

  constructor(
    private readonly runtime: Runtime,
    readonly scanner: Scanner,
  ) {
    this.name = scanner.name;
    this.loop = new Loop(`The ${scanner.name} scanner`, runtime.log, () => this.#pass());
    this.timer = setInterval(() => this.loop.wake(), scanner.interval ?? INTERVAL);
  }

  /** `time` is on the database's clock. */
  wakeAt(time: number): void {
    this.loop.wake(time - this.runtime.clock.now());
  }

  stop(): Promise<void> {
    clearInterval(this.timer);
    return this.loop.stop();
  }

  async #pass(): Promise<number> {
    const { scanner, runtime } = this;
    if (await scanner.scan()) {
      this.#fruitlessPasses = 0;
      return 0;
    }
    const due = scanner.nextDue ? await readTime(runtime.db, scanner.nextDue) : null;
    if (due === null) return Infinity;
    const delay = due - runtime.clock.now();
    if (delay > 0) return delay + 1;
    // It is due but was not ours to take: another process holds it, or has to.
    const recheck = 2 ** this.#fruitlessPasses++;
    return recheck < MAX_RECHECK_DELAY ? recheck : Infinity;
  }
}
