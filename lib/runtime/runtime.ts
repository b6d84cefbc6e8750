import { randomBytes } from 'node:crypto';
import { Emitter, type LifecycleEvent } from '../events.js';
import type { EngineOptions } from '../options.js';
import { Registry } from '../registry/registry.js';
import type { Surroundings } from '../run/advance.js';
import type { NewStep } from '../run/changes.js';
import { connectionConfig } from '../store/connection/connections.js';
import type { Address } from '../store/addresses.js';
import { Database } from '../store/connection/database.js';
import { IdSource } from '../values/ids.js';
import { messageOf } from '../values/text.js';
import { Catalog, FEATURES } from './catalog.js';
import { Clock } from './clock.js';
import { Hints } from './hints.js';
import { Log } from './log.js';
import { News } from './news.js';
import { RunCache } from './run-cache.js';
import { readSettings, type Settings } from './settings.js';

/** Room that the local worker holds for steps which are being inserted already leased to it. */
export interface Reservation {
  /** Starts those whose rows were written, at these addresses, and frees the rest. Call it exactly once. */
  close(wasWritten: (step: NewStep) => boolean, addresses?: readonly Address[]): void;
}

export interface HandOff {
  /** Sets `workerId` on the steps that the worker will take. `fresh` work never overtakes any that waits. */
  reserve(steps: readonly NewStep[], fresh: boolean): Reservation | undefined;
  /** Reserved steps may have been written although their statement failed. */
  doubt(): void;
}

/** Milliseconds that a statement may take. A caller is waiting on the first; the second allows for bulk work. */
const CALL_TIMEOUT = 10_000;
const BACKGROUND_TIMEOUT = 20_000;

/** What the client, the worker and the scanners share. Making one opens nothing. */
export class Runtime {
  readonly settings: Settings;
  readonly log: Log;
  /** The `application_name` of this process's connections. */
  readonly tag = `cyclone-${randomBytes(8).toString('hex')}`;
  /** For the worker and the scanners. */
  readonly db: Database;
  /** For calls of the client. They have a pool of their own, so that no number of them can starve the worker. */
  readonly calls: Database;
  readonly registry: Registry;
  readonly events: Emitter<LifecycleEvent>;
  readonly hints: Hints;
  readonly clock = new Clock();
  readonly runs = new RunCache();
  readonly catalog = new Catalog(() => this.features);
  features = FEATURES;
  /** Present while a worker runs in this process. */
  handOff?: HandOff;
  /** Called when a worker finds, as it joins again, that the schema has moved past this build. */
  onOutdated?: (error: Error) => void;
  readonly #ids = new IdSource();

  constructor(readonly options: EngineOptions) {
    this.settings = readSettings(options);
    this.log = new Log(options.logger);
    this.registry = new Registry(options);
    this.events = new Emitter((error) => this.log.error(`A listener for events threw: ${messageOf(error)}`));
    const embedded = this.settings.embedded !== undefined;
    this.db = this.openPool(6, BACKGROUND_TIMEOUT);
    // The embedded database lets the engine's own connections wait for ever, but refuses a caller's deadlock.
    this.calls = this.openPool(5, CALL_TIMEOUT, embedded ? 'client' : this.tag);
    const listenConfig = connectionConfig(this.settings.listenConnection, this.tag, embedded);
    const { db, clock, log, events, tag } = this;
    const vouched = options.listenDatabase !== undefined;
    this.hints = new Hints({ db, clock, log, events, tag, listenConfig, embedded, vouched });
  }

  get schema(): string {
    return this.db.schema;
  }

  set schema(schema: string) {
    this.db.schema = this.calls.schema = schema;
  }

  readonly newId = (): string => this.#ids.next(this.clock.now());

  surroundings(): Surroundings {
    return { now: this.clock.now(), maxPayloadBytes: this.settings.maxPayloadBytes, newId: this.newId };
  }

  news(): News {
    return new News(this.events.isHeard);
  }

  openPool(size: number, timeout: number, tag = this.tag): Database {
    const { connection, embedded } = this.settings;
    const pool = new Database({ config: connection, embedded: embedded !== undefined, tag, size, timeout });
    pool.schema = (this.db as Database | undefined)?.schema ?? '';
    return pool;
  }
}
