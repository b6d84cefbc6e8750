import type { Outcome } from '../run/outcome.js';
import { stepIdOf } from '../run/run.js';
import { Batcher, isolating, isOutage, type Sized } from '../runtime/batcher.js';
import { retryDelay, sleep } from '../runtime/loop.js';
import { recordOutcomes, type Report } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import { toStoredError } from '../values/stored-error.js';
import { messageOf } from '../values/text.js';
import type { HeldStep } from './capacity.js';
import type { Holdings } from './holdings.js';
import { settleRuns } from './settle-runs.js';
import type { Succession } from './succession.js';

interface Entry extends Report, Sized {
  readonly step: HeldStep;
}

interface Parts {
  readonly holdings: Holdings;
  readonly succession: Succession;
  readonly onRoom: () => void;
  readonly onDoubt: () => void;
}

type Write = (entries: readonly Entry[]) => Promise<void>;

function laneOf(name: string): number {
  let sum = 0;
  for (let index = 0; index < name.length; index++) sum += name.charCodeAt(index);
  return sum & 1;
}

/** Writes outcomes in batches, and keeps trying through an outage. The fence makes a second write harmless. */
export class Settler {
  /** Once set, what cannot be written is left to the sweep. */
  givingUp = false;
  readonly #plain: Batcher<Entry>;
  /** A run always takes the same lane, so that this worker never races itself for one. */
  readonly #runLanes: readonly Batcher<Entry>[];
  /** So does a budget. A statement that loses the race for an heir keeps it locked, and holds up its outcome. */
  readonly #budgetLanes: readonly Batcher<Entry>[];

  constructor(
    private readonly runtime: Runtime,
    private readonly parts: Parts,
  ) {
    const advance: Write = (entries) => settleRuns(runtime, entries, parts.holdings);
    this.#plain = new Batcher(2, (batch) => this.#settle(batch, this.#record));
    this.#runLanes = [0, 1].map(() => new Batcher(1, (batch) => this.#settle(batch, advance)));
    this.#budgetLanes = [0, 1].map(() => new Batcher(1, (batch) => this.#settle(batch, this.#record)));
  }

  add(step: HeldStep, outcome: Outcome, duration?: number): void {
    const { holdings, succession } = this.parts;
    const bequest = step.nodeId === null ? succession.bequestOf(step, outcome) : undefined;
    const payload = outcome.state === 'requeued' ? outcome.input : outcome.output;
    const entry = { step, outcome, duration, bequest, rows: 1, bytes: payload?.length ?? 0 };
    holdings.unwritten++;
    holdings.unwrittenBytes += entry.bytes;
    if (outcome.error) this.#logFailure(entry);
    if (step.nodeId !== null && outcome.state !== 'requeued') {
      // Its room stays taken until its successors have had the first claim on it.
      this.#runLanes[laneOf(step.runId)]!.add(entry);
    } else {
      if (!bequest) holdings.unload(step);
      const lane = bequest ? this.#budgetLanes[laneOf(step.gate ?? '')]! : this.#plain;
      // Outcomes that trickle in would each cost a statement, while steps wait for the worker's time. A suspect's
      // holds up the next suspect, and would count against it if the process crashed meanwhile.
      if (step.pool.peek() && !step.suspect) return lane.linger(entry);
      lane.add(entry);
      this.#plain.hurry();
      for (const other of this.#budgetLanes) other.hurry();
    }
  }

  readonly #record: Write = async (entries) => {
    const { holdings, succession } = this.parts;
    const lessee = entries.some(({ bequest }) => bequest) ? succession.lessee : undefined;
    const news = this.runtime.news();
    const endLeasing = lessee && holdings.beginLeasing();
    try {
      const { heirs } = await recordOutcomes(this.runtime.db, entries, news, { lessee });
      this.runtime.hints.publish(news);
      if (lessee) succession.accept(heirs, lessee);
    } finally {
      endLeasing?.();
    }
  };

  async #settle(batch: readonly Entry[], write: Write): Promise<void> {
    const { holdings, onRoom } = this.parts;
    await isolating(
      batch,
      (entries) => this.#persist(entries, write),
      (entries, error) => this.#salvage(entries, error),
    );
    for (const { step, bytes } of batch) {
      holdings.unwritten--;
      holdings.unwrittenBytes -= bytes;
      holdings.remove(step);
    }
    onRoom();
  }

  async #persist(entries: readonly Entry[], write: Write): Promise<void> {
    for (let failures = 1; ; failures++) {
      try {
        return await write(entries);
      } catch (error) {
        if (!isOutage(error) || this.givingUp) throw error;
        this.runtime.log.trouble('Recording outcomes', error);
        this.parts.onDoubt();
        await sleep(retryDelay(failures));
      }
    }
  }

  /** One outcome failed by itself. Try it without its run's advance or its heir, and then without its payload. */
  async #salvage([entry]: readonly Entry[], error: unknown): Promise<void> {
    if (isOutage(error)) return;
    const alone = { ...entry!, bequest: undefined };
    const { step } = alone;
    this.runtime.log.error(
      `Could not record the outcome of step ${stepIdOf(step, step.nodeId)}: ${messageOf(error)}`,
    );
    const unstorable: Outcome = {
      state: 'discarded',
      attempted: true,
      error: toStoredError(new Error(messageOf(error))),
    };
    await this.#persist([alone], this.#record)
      .catch(() => this.#persist([{ ...alone, outcome: unstorable }], this.#record))
      .catch(() => this.parts.onDoubt());
  }

  /** An error's message may quote a payload, so the log has only its name; the step's row has the rest. */
  #logFailure({ step, outcome }: Entry): void {
    const { name, code } = outcome.error!;
    const what = `Step "${step.kind}" (run ${step.runId}, step ${stepIdOf(step, step.nodeId)})`;
    const how = `attempt ${step.attempts + 1} with ${name}${code ? ` (${code})` : ''}`;
    if (outcome.state === 'requeued') this.runtime.log.debug(`${what} failed ${how}, and will be retried.`);
    else this.runtime.log.error(`${what} failed ${how}, and is discarded.`);
  }
}
