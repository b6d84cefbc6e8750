import { setTimeout as pause } from 'node:timers/promises';
import {
  CycloneError,
  DatabaseUnavailableError,
  SignalRefusedError,
  type CallOptions,
  type CycloneClient,
  type RunHandle,
  type StepDeclaration,
} from 'nestjs-cyclone';
import pg from 'pg';
import type { Journal } from './journal.js';
import * as mix from './mix.js';
import type { Job, Receipt } from './mix.js';
import { Random } from './random.js';
import { RULES } from './rules.js';

const LANES = 16;
/** A lane waits this long for its work before it submits more, which bounds the backlog. */
const PATIENCE = 1500;

type Handles = RunHandle<Receipt>[];

export interface ProducerOptions {
  name: string;
  url: string;
  /** Steps a second, at most. */
  rate: number;
}

/** Submits the mix, and writes down all that it asks and is told. */
export class Producer {
  private readonly random: Random;
  private lanes: Promise<void>[] = [];
  private calls = 0;
  private stopped = false;
  private busyUntil = 0;

  private readonly actions = {
    bulk: { weight: 6, run: () => this.jobs(mix.Plain, Math.ceil(this.options.rate / 6)) },
    single: { weight: 2, run: () => this.jobs(mix.Plain, 1, { priority: this.random.between(-1, 2) }) },
    delayed: { weight: 1, run: () => this.jobs(mix.Plain, 5, { delay: 300 }) },
    flaky: { weight: 1, run: () => this.jobs(mix.Flaky, 6) },
    looping: { weight: 1, run: () => this.jobs(mix.Looping, 2) },
    limited: { weight: 2, run: () => this.jobs(mix.Limited, 6, {}, this.key(3)) },
    rated: { weight: 1, run: () => this.jobs(mix.Rated, 4) },
    ordered: { weight: 2, run: () => this.keyed(mix.Ordered, 3, `${this.options.name} ${this.key(4)}`) },
    unique: { weight: 2, run: () => this.keyed(mix.Unique, 1, this.key(2)) },
    once: {
      weight: 2,
      run: () => this.keyed(mix.Once, 1, `${Math.floor(Date.now() / 2000)} ${this.key(2)}`),
    },
    debounced: { weight: 1, run: () => this.debounced() },
    inTransaction: { weight: 1, run: () => this.inTransaction() },
    order: { weight: 4, run: () => this.order() },
    transfers: { weight: 3, run: () => this.transfers() },
  };
  private readonly untried = Object.values(this.actions);

  constructor(
    private readonly cyclone: CycloneClient,
    private readonly journal: Journal,
    private readonly options: ProducerOptions,
  ) {
    this.random = new Random(options.name);
  }

  start(): void {
    this.lanes = Array.from({ length: LANES }, () => this.lane());
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.lanes);
    // A producer that was killed between a pause and its resume has left the run to an operator.
    await insist(() => this.cyclone.runs.resume({ state: 'paused' }));
  }

  private async lane(): Promise<void> {
    while (!this.stopped) {
      if (this.busyUntil > performance.now()) {
        await pause(this.random.between(10, 100));
        continue;
      }
      const run = (await this.nextAction().run()).at(-1);
      const receipt = await run?.result({ timeout: PATIENCE }).catch(ignoring(CycloneError));
      if (run && receipt) this.journal({ type: 'result', runId: run.id, by: receipt.by });
    }
  }

  /** Each action once, so that the shortest run has them all, and then by weight. */
  private nextAction() {
    return this.untried.pop() ?? this.actions[this.random.weighted(this.actions)];
  }

  private mostItems(): number {
    return this.random.oneIn(2) ? 4 : Math.ceil(this.options.rate / 5);
  }

  private key(choices: number): string {
    return `key-${this.random.between(0, choices)}`;
  }

  private spend(steps: number): void {
    this.busyUntil = Math.max(this.busyUntil, performance.now() - 500) + (steps * 1000) / this.options.rate;
  }

  private async call(count: number, send: (jobs: Job[]) => Promise<Handles>, key?: string): Promise<Handles> {
    const position = this.calls++;
    const token = `${this.options.name}#${position}`;
    this.spend(count);
    this.journal({ type: 'asked', token, count });
    try {
      const runs = await send(Array.from({ length: count }, (_, index) => ({ token, index, key })));
      const ids = runs.map(({ id }) => id);
      this.journal({ type: 'acknowledged', token, ids, duplicate: runs[0]!.duplicate, key });
      return runs;
    } catch (error) {
      if (!(error instanceof DatabaseUnavailableError)) throw error;
      if (error.outcome === 'not-committed') this.journal({ type: 'refused', token });
      return [];
    }
  }

  private jobs(
    step: StepDeclaration<Job, Receipt>,
    count: number,
    options: CallOptions<Job> = {},
    key?: string,
  ) {
    return this.call(count, (jobs) => this.cyclone.enqueueMany(step, jobs, options), key);
  }

  private keyed(step: StepDeclaration<Job, Receipt>, count: number, key: string) {
    const option = { ordered: 'sequenceKey', unique: 'uniqueKey', once: 'idempotencyKey' }[step.name]!;
    return this.jobs(step, count, { [option]: key }, `${step.name} ${key}`);
  }

  /** A later call replaces the input, token and all, so only the run's existence is promised. */
  private async debounced(): Promise<Handles> {
    const debounce = { key: this.key(5), wait: 100 };
    const run = await this.cyclone
      .enqueue(mix.Plain, { token: '', index: 0 }, { debounce })
      .catch(ignoring(DatabaseUnavailableError));
    if (run) this.journal({ type: 'acknowledged', token: '', ids: [run.id], duplicate: true });
    return run ? [run] : [];
  }

  private inTransaction(): Promise<Handles> {
    return this.call(3, async (jobs) => {
      const tx = new pg.Client({ connectionString: this.options.url, connectionTimeoutMillis: 5000 });
      let outcome: DatabaseUnavailableError['outcome'] = 'not-committed';
      try {
        await tx.on('error', () => {}).connect();
        await tx.query('BEGIN');
        const runs = await this.cyclone.enqueueMany(mix.Plain, jobs, { tx });
        if (this.random.oneIn(3)) throw new Error('The app changed its mind');
        outcome = 'unknown';
        await tx.query('COMMIT');
        return runs;
      } catch (cause) {
        throw new DatabaseUnavailableError("The app's transaction failed.", outcome, { cause });
      } finally {
        void tx.end();
      }
    });
  }

  private async order(): Promise<Handles> {
    const { random, journal } = this;
    const items = Array.from({ length: random.between(0, this.mostItems()) }, (_, item) => item);
    this.spend(items.length + 4);
    const [run] = await this.call(1, async ([job]) => [
      await this.cyclone.submit(mix.Fulfilment, { ...job!, items, express: random.oneIn(2) }),
    ]);
    if (!run) return [];
    await pause(random.between(0, 60));
    if (random.oneIn(5)) {
      await insist(() => run.pause());
      await insist(() => run.resume());
    }
    const value = `approved by ${this.options.name}`;
    const reply = await insist(() => run.signal('approved', value, { id: 'only' })).catch(
      ignoring(SignalRefusedError),
    );
    if (reply) journal({ type: 'signalled', runId: run.id, value });
    if (random.oneIn(8)) await this.cancel(run);
    return [run];
  }

  private async transfers(): Promise<Handles> {
    const { random } = this;
    const account = () => random.between(0, RULES.accounts);
    const payment = (job: Job) => ({
      ...job,
      from: account(),
      to: account(),
      amount: random.between(1, 100),
      declined: random.oneIn(5),
    });
    this.spend(4);
    const runs = await this.call(3, (jobs) => this.cyclone.submitMany(mix.Transfer, jobs.map(payment)));
    if (runs[0] && random.oneIn(4)) await this.cancel(runs[0]);
    return runs;
  }

  private async cancel(run: RunHandle): Promise<void> {
    this.journal({ type: 'cancelling', runId: run.id });
    const { changed } = await insist(() => run.cancel());
    if (changed) this.journal({ type: 'cancelled', runId: run.id });
  }
}

/** Any other error ends the process, which fails the run. */
function ignoring(expected: abstract new (...args: any[]) => Error) {
  return (error: unknown): undefined => {
    if (!(error instanceof expected)) throw error;
  };
}

/** Repeats a call that is safe to repeat until the database answers. */
export async function insist<T extends object>(call: () => Promise<T>): Promise<T> {
  for (;;) {
    const result = await call().catch(ignoring(DatabaseUnavailableError));
    if (result) return result;
    await pause(100);
  }
}
