import type { EngineLogger } from '../options.js';
import { ClientClosedError, DatabaseUnavailableError } from '../values/errors.js';
import { messageOf, printable } from '../values/text.js';

const QUIET_PERIOD = 60_000;

/** The app's logger, with the guards that background work needs. */
export class Log implements EngineLogger {
  readonly #lastSaid = new Map<string, number>();

  constructor(private readonly logger: EngineLogger) {}

  log(message: string): void {
    this.logger.log(printable(message));
  }

  warn(message: string): void {
    this.logger.warn(printable(message));
  }

  error(message: string): void {
    this.logger.error(printable(message));
  }

  debug(message: string): void {
    this.logger.debug(printable(message));
  }

  /** Reports a failure that will be tried again: once a minute for each activity, and one outage once for all. */
  trouble(activity: string, error: unknown): void {
    if (error instanceof ClientClosedError) return;
    const topic = error instanceof DatabaseUnavailableError ? 'database' : activity;
    const now = performance.now();
    if (now - (this.#lastSaid.get(topic) ?? -Infinity) < QUIET_PERIOD) return;
    this.#lastSaid.set(topic, now);
    // Only the message: a driver's error also carries row values.
    this.warn(`${activity} failed and will be tried again: ${messageOf(error)}`);
  }
}
