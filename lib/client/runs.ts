import type { ControlEvent } from '../run/events.js';
import { readRunsWithKey } from '../store/admission/keys.js';
import { countRuns, listRuns } from '../store/queries/list-runs.js';
import { checkCount, checkKey, checkOptions } from '../values/limits.js';
import { controlMany, type BulkFilter, type BulkOptions, type BulkResult } from './actions/bulk-control.js';
import { cancelEvent, type CancelOptions } from './actions/control.js';
import { runNowAction, type RunNowOptions } from './actions/run-now.js';
import type { ListedRun } from './queries/description.js';
import { toListedRuns } from './queries/listed-runs.js';
import { checkPageSize, toQuery, type RunFilter } from './queries/run-filter.js';
import type { ClientServices } from './services.js';

export interface ListFilter extends RunFilter {
  /** Default 100, at most 1,000. */
  readonly limit?: number;
}

export interface CountOptions {
  /** Stops counting here, which keeps the call quick however many runs match. */
  readonly upTo?: number;
}

const BULK_OPTIONS = ['dryRun', 'onProgress'];

/**
 * Finds and controls many runs at once: jobs and workflow runs alike.
 *
 * @example
 * const failed = await cyclone.runs.list({ name: 'checkout', state: 'failed' });
 * const { changed } = await cyclone.runs.retry({ name: 'checkout' });
 */
export class Runs {
  readonly #services: ClientServices;

  /** @internal */
  constructor(services: ClientServices) {
    this.#services = services;
  }

  /** One page, newest first. */
  async list(filter: ListFilter = {}): Promise<ListedRun[]> {
    const query = toQuery(filter, ['limit']);
    const limit = checkPageSize(filter.limit);
    const { calls } = await this.#services.open();
    return toListedRuns(calls, await listRuns(calls, query, limit));
  }

  async count(filter: RunFilter = {}, options: CountOptions = {}): Promise<number> {
    const query = toQuery(filter);
    checkOptions(options, ['upTo'], 'options');
    const upTo = options.upTo === undefined ? undefined : checkCount(options.upTo, 'upTo');
    const { calls } = await this.#services.open();
    return countRuns(calls, query, upTo);
  }

  /** The runs of any name that hold a key. Where the name is known, `cyclone.find` gives a typed handle. */
  async idsWithKey(key: string): Promise<string[]> {
    checkKey(key, 'key');
    const { calls } = await this.#services.open();
    return readRunsWithKey(calls, key);
  }

  /** Cancels the unfinished runs that match, and through them their children. */
  async cancel(filter: BulkFilter, options: BulkOptions & CancelOptions = {}): Promise<BulkResult> {
    checkOptions(options, [...BULK_OPTIONS, 'compensate', 'reason'], 'options');
    const { compensate, reason } = options;
    return controlMany(this.#services, filter, cancelEvent({ compensate, reason }), options);
  }

  pause(filter: BulkFilter, options: BulkOptions = {}): Promise<BulkResult> {
    return this.#control(filter, { type: 'pause' }, options);
  }

  resume(filter: BulkFilter, options: BulkOptions = {}): Promise<BulkResult> {
    return this.#control(filter, { type: 'resume' }, options);
  }

  /** Retries the failed runs that match. One that cannot be retried is counted, and stops no other. */
  retry(filter: BulkFilter, options: BulkOptions = {}): Promise<BulkResult> {
    return this.#control(filter, { type: 'retry' }, options);
  }

  /**
   * Ends the backoffs of the runs that match, so that their failed steps try again now.
   *
   * @example
   * const { changed } = await cyclone.runs.runNow({ name: 'charge' });
   */
  async runNow(filter: BulkFilter, options: BulkOptions & RunNowOptions = {}): Promise<BulkResult> {
    checkOptions(options, [...BULK_OPTIONS, 'includeDelayed'], 'options');
    const action = runNowAction(options, { byId: filter?.ids !== undefined });
    return controlMany(this.#services, filter, action, options);
  }

  async #control(filter: BulkFilter, event: ControlEvent, options: BulkOptions): Promise<BulkResult> {
    checkOptions(options, BULK_OPTIONS, 'options');
    return controlMany(this.#services, filter, event, options);
  }
}
