import { AsyncResource } from 'node:async_hooks';
import { CycloneClient } from './client/cyclone-client.js';
import { ClientServices, type EngineDriver, type Lifecycle } from './client/services.js';
import { checkDeploy } from './deploy/check/check.js';
import type { CheckOptions, CheckReport } from './deploy/check/report.js';
import { Migrator } from './deploy/migrator.js';
import { registerBuild } from './deploy/registration.js';
import type { EngineOptions } from './options.js';
import { waitAtMost } from './runtime/loop.js';
import { Runtime } from './runtime/runtime.js';
import { RunningScanner } from './scanners/scanner.js';
import { allScanners } from './scanners/scanners.js';
import { registerSchedules } from './schedules/register.js';
import { currentSchema } from './store/fleet/schema.js';
import { readEarliest } from './store/steps/survey.js';
import { shiftClock } from './store/test-kit.js';
import { ClientClosedError, ConfigurationError, ProducerOnlyError } from './values/errors.js';
import { Worker } from './worker/worker.js';

/** How long a stop waits for a scan or a notification that is under way. */
const STOP_TIMEOUT = 1000;

/** Puts the parts together and owns their order: open, start, drain, close. */
export class Engine implements Lifecycle {
  readonly runtime: Runtime;
  readonly registry: Runtime['registry'];
  readonly events: Runtime['events'];
  readonly client: CycloneClient;
  migrator: Migrator;
  isOpen = false;
  worker?: Worker;
  /** For the test kit: with one, nothing starts at boot, and a worker needs no handlers. */
  driver?: EngineDriver;
  scanners: readonly RunningScanner[] = [];
  /** Called once a worker has started, and once it has stopped. */
  onScannersChanged?: () => void;
  readonly #services: ClientServices;
  /** The worker's timers must not inherit the request of whoever calls `start`. */
  readonly #scope = new AsyncResource('cyclone');
  #opening?: Promise<void>;
  #closing?: Promise<void>;
  /** Starts and drains happen one after another. */
  #transition: Promise<unknown> = Promise.resolve();
  #releaseEmbedded?: () => Promise<void>;
  #clockShift = 0;

  constructor(options: EngineOptions) {
    this.runtime = new Runtime(options);
    this.registry = this.runtime.registry;
    this.events = this.runtime.events;
    this.migrator = new Migrator(this.runtime.db);
    this.#services = new ClientServices(this.runtime, this);
    this.client = new CycloneClient(this.#services);
    this.runtime.onOutdated = ({ message }) => {
      this.runtime.log.error(`The worker stops. ${message}`);
      void this.drain();
    };
    this.runtime.hints.heard.subscribe(({ due }) => {
      for (const scanner of this.scanners) {
        const time = due[scanner.name];
        if (time !== undefined) scanner.wakeAt(time);
      }
    });
  }

  /** Connects, and migrates or verifies the schema. */
  open(): Promise<void> {
    if (this.#closing && !this.isOpen) return Promise.reject(new ClientClosedError());
    return (this.#opening ??= this.#open().catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    }));
  }

  /** Finds the schema and changes nothing, for callers that must work before a migration. */
  async connect(): Promise<void> {
    const { runtime } = this;
    this.#releaseEmbedded ??= runtime.settings.embedded?.retain();
    const schema = runtime.schema || (runtime.options.schema ?? (await currentSchema(runtime.db)));
    if (schema === null) {
      throw new ConfigurationError(
        "No schema on the connection's search_path exists. Set the `schema` option.",
      );
    }
    runtime.schema = schema;
  }

  async migrate(): Promise<void> {
    await this.connect();
    await this.migrator.migrate();
  }

  async check(options: CheckOptions): Promise<CheckReport> {
    await this.connect();
    return checkDeploy(this.runtime, this.migrator, options);
  }

  /** Called once the registry is full and the app is ready for its handlers to run. */
  async boot(): Promise<void> {
    const { registry, runtime } = this;
    const worker = this.driver ? false : runtime.options.worker;
    const hasHandlers = registry.served.size > 0;
    if (worker !== false && (worker !== undefined || hasHandlers)) this.#checkIsWorker();
    await this.open();
    registry.compileAll();
    for (const kind of registry.unmatchedOverrides()) {
      runtime.log.warn(
        `The \`steps\` option names "${kind}", which is no known kind. Check its spelling and version.`,
      );
    }
    if (worker !== false && hasHandlers && runtime.settings.worker.autoStart) await this.start();
  }

  async start(): Promise<void> {
    if (!this.driver) this.#checkIsWorker();
    await this.#inTurn(() => this.#scope.runInAsyncScope(() => this.#start()));
  }

  drain(): Promise<void> {
    return this.#inTurn(() => this.#stop());
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  /** For the test kit: one pass of every scanner and of the worker. Says whether anything happened. */
  async runDue(): Promise<boolean> {
    const before = this.runtime.hints.published;
    for (const { loop } of this.scanners) await loop.runNow();
    await this.worker?.runUntilIdle();
    return this.runtime.hints.published !== before;
  }

  /** For the test kit: the time of the next timer, retry, deadline or slot. Leases do not follow the shifted clock. */
  async nextDueAt(): Promise<number | undefined> {
    const times = this.scanners.flatMap(({ name, scanner }) =>
      name === 'recovery' ? [] : (scanner.nextDue ?? []),
    );
    return readEarliest(this.runtime.db, times);
  }

  /** For the test kit: moves the database's clock forward, for this schema only. */
  async advanceClock(milliseconds: number): Promise<void> {
    await shiftClock(this.runtime.db, (this.#clockShift += milliseconds));
    await this.runtime.clock.read(this.runtime.db);
  }

  async #open(): Promise<void> {
    const { runtime } = this;
    await this.connect();
    if (runtime.settings.migrate) await this.migrator.migrate();
    await this.migrator.verify();
    await runtime.clock.read(runtime.db);
    await this.#services.targets.learn(runtime.db);
    this.isOpen = !this.#closing;
  }

  #checkIsWorker(): void {
    const { served, declared } = this.registry;
    if (this.runtime.options.worker === false) {
      throw new ProducerOnlyError(
        'This app has `worker: false`, so it cannot start a worker. Remove that option.',
      );
    }
    if (served.size === 0) {
      throw new ProducerOnlyError(
        'This app has no @Step handler, so it can only produce. Add one, or set `worker: false`.',
      );
    }
    if (declared.size > 0) {
      throw new ProducerOnlyError(
        '`declare` is for producers, and this app has handlers. Remove it and enqueue with the defineStep value, or set `worker: false`.',
      );
    }
  }

  #inTurn(transition: () => Promise<void>): Promise<void> {
    const done = this.#transition.then(transition);
    this.#transition = done.catch(() => {});
    return done;
  }

  async #start(): Promise<void> {
    const { runtime } = this;
    if (this.#closing) throw new ClientClosedError();
    if (this.worker) return;
    await this.open();
    const manifest = await registerBuild(runtime, this.migrator.version);
    this.scanners = allScanners(runtime).map((scanner) => new RunningScanner(runtime, scanner));
    const sleepers = this.scanners.flatMap((running) => {
      const { nextDue } = running.scanner;
      return nextDue ? [{ nextDue, wakeAt: (time: number) => running.wakeAt(time) }] : [];
    });
    this.worker = new Worker(runtime, manifest, sleepers);
    runtime.hints.scansHere = true;
    try {
      await this.worker.start();
      await registerSchedules(runtime);
      this.onScannersChanged?.();
    } catch (error) {
      await this.#stop();
      throw error;
    }
  }

  async #stop(): Promise<void> {
    const { worker, runtime } = this;
    if (!worker) return;
    // Scanners outlast the handlers, which may be awaiting runs of their own.
    await worker.stop();
    runtime.hints.scansHere = false;
    await waitAtMost(STOP_TIMEOUT, Promise.all(this.scanners.map((scanner) => scanner.stop())));
    this.worker = undefined;
    this.scanners = [];
    this.onScannersChanged?.();
    // Others should not have to wait for their next poll to take over.
    runtime.hints.publish(Object.assign(runtime.news(), { look: true }));
  }

  async #close(): Promise<void> {
    const { runtime } = this;
    await this.drain();
    this.isOpen = false;
    await waitAtMost(
      STOP_TIMEOUT,
      Promise.all([this.#services.writer.whenIdle(), this.#services.flow.whenIdle()]),
    );
    this.#services.close();
    await waitAtMost(STOP_TIMEOUT, runtime.hints.close());
    await waitAtMost(STOP_TIMEOUT, Promise.all([runtime.db.close(), runtime.calls.close()]));
    await this.#releaseEmbedded?.();
  }
}
