import { waitAtMost, type Loop } from '../runtime/loop.js';
import type { News } from '../runtime/news.js';
import type { Runtime } from '../runtime/runtime.js';
import type { WorkerManifest } from '../store/fleet/workers.js';
import { Auditor } from './auditor.js';
import { Backlog } from './backlog.js';
import { Capacity } from './capacity.js';
import { Claimer } from './claimer.js';
import { Dispatcher } from './dispatcher.js';
import { LocalHandOff } from './hand-off.js';
import { Holdings } from './holdings.js';
import { Membership } from './membership.js';
import { ProgressWriter } from './progress-writer.js';
import { Pulse, type Sleeper } from './pulse.js';
import { Settler } from './settler.js';
import { Succession } from './succession.js';
import { ThroughputWriter } from './throughput-writer.js';

/** After the handlers have had their time, how long a stop waits for the database. */
const LAST_WRITES_TIMEOUT = 2000;

/**
 * Runs steps. One goes from the Backlog through the Claimer (or a hand-off) to the Dispatcher, which runs its
 * handler, and on to the Settler. A worker starts once and stops once.
 */
export class Worker {
  readonly membership: Membership;
  readonly pulse: Pulse;
  readonly #holdings = new Holdings();
  readonly #backlog: Backlog;
  readonly #dispatcher: Dispatcher;
  readonly #claimer: Claimer;
  readonly #settler: Settler;
  readonly #auditor: Auditor;
  readonly #handOff: LocalHandOff;
  readonly #throughput: ThroughputWriter;
  readonly #loops: readonly Loop[];
  #unsubscribe?: () => void;

  constructor(
    private readonly runtime: Runtime,
    manifest: WorkerManifest,
    sleepers: readonly Sleeper[],
  ) {
    const holdings = this.#holdings;
    const capacity = new Capacity(runtime.settings.worker, runtime.registry.served.values());
    const backlog = (this.#backlog = new Backlog(capacity));
    const onRoom = (): void => this.#claimer.wake();
    const onDoubt = (): void => this.#auditor.strays.wake();
    const membership = (this.membership = new Membership(runtime, manifest, {
      joined: onRoom,
      lapsed: () => this.#dispatcher.abandonAll('lease-lost'),
    }));
    const progress = new ProgressWriter(runtime, holdings);
    const services = { log: runtime.log, reportProgress: progress.report.bind(progress) };
    const succession = new Succession(runtime, {
      backlog,
      capacity,
      membership,
      dispatcher: () => this.#dispatcher,
    });
    const settler = (this.#settler = new Settler(runtime, { holdings, succession, onRoom, onDoubt }));
    const dispatcher = new Dispatcher(runtime, {
      backlog,
      capacity,
      holdings,
      membership,
      settler,
      services,
      onRoom,
    });
    const parts = { backlog, capacity, holdings, membership, dispatcher, onRoom, onDoubt };
    this.#dispatcher = dispatcher;
    this.#claimer = new Claimer(runtime, { ...parts, onExhausted: () => this.pulse.soon() });
    this.#handOff = new LocalHandOff(parts);
    this.#auditor = new Auditor(runtime, parts);
    this.pulse = new Pulse(runtime, backlog, sleepers, onRoom);
    this.#throughput = new ThroughputWriter(runtime);
    this.#loops = [this.pulse.loop, progress.loop, this.#auditor.cancels, this.#auditor.strays];
  }

  async start(): Promise<void> {
    await this.membership.join();
    this.runtime.handOff = this.#handOff;
    this.#unsubscribe = this.runtime.hints.heard.subscribe((news) => this.#hear(news));
    this.runtime.hints.listen();
    await this.pulse.loop.runNow();
    for (const loop of this.#loops) loop.wake(this.runtime.settings.worker.lease / 2);
    this.#auditor.cancels.wake();
  }

  /** Looks for work now, and resolves once all that it found has run and been recorded. */
  async runUntilIdle(): Promise<void> {
    await this.pulse.loop.runNow();
    await this.#claimer.loop.runNow();
    await this.#holdings.whenEmpty();
  }

  /** Lets running handlers finish, hands back the rest at no cost to them, and ends the lease last. */
  async stop(): Promise<void> {
    const holdings = this.#holdings;
    this.runtime.handOff = undefined;
    this.#dispatcher.draining = true;
    void this.#claimer.loop.stop();
    this.#dispatcher.pumpAll();
    await waitAtMost(this.runtime.settings.worker.shutdownTimeout, holdings.whenEmpty());
    this.#dispatcher.abandonAll('shutdown');
    await waitAtMost(
      LAST_WRITES_TIMEOUT,
      holdings.whenEmpty().then(() => this.#auditor.strays.runNow()),
    );
    this.#settler.givingUp = true;
    this.#unsubscribe?.();
    this.#dispatcher.stop();
    const stopped = Promise.all([...this.#loops.map((loop) => loop.stop()), this.#throughput.stop()]);
    await waitAtMost(LAST_WRITES_TIMEOUT, Promise.all([stopped, this.membership.leave()]));
  }

  #hear(news: News): void {
    for (const hint of news.work.values()) this.#backlog.hint(hint);
    if (news.work.size > 0) this.#claimer.wake();
    if (news.outcomes) this.#throughput.add(news.outcomes);
    if (news.pausedQueue !== undefined) this.#backlog.pause(news.pausedQueue);
    if (news.look) this.pulse.soon();
    if (news.halted) this.#auditor.cancels.wake();
  }
}
