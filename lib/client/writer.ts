import { Facts } from '../run/facts.js';
import { batchLength, Batcher, isolating, type Sized } from '../runtime/batcher.js';
import type { News } from '../runtime/news.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Submission } from '../runtime/submission.js';
import { commit, type Committed } from '../store/commit.js';
import { sqlState } from '../store/connection/failures.js';
import type { Session } from '../store/connection/session.js';
import { hasHistory } from '../store/runs/read-status.js';
import { DatabaseUnavailableError, KindRetiredError } from '../values/errors.js';
import { rejectCalls, resend } from './outages.js';

/** The runs of one call, which are written all or none. */
export interface Call extends Sized {
  readonly submissions: readonly Submission[];
  /** Every kind that the runs may come to need. */
  readonly kinds: readonly string[];
}

interface QueuedCall extends Call {
  resolve(): void;
  reject(error: unknown): void;
}

const LANES = 3;

class AlreadyWritten extends Error {}

export function callOf(submissions: readonly Submission[], kinds: readonly string[]): Call {
  let rows = 0;
  let bytes = 0;
  for (const submission of submissions) {
    rows += submission.rows;
    bytes += submission.bytes;
  }
  return { submissions, kinds, rows, bytes };
}

/** Writes new runs. Concurrent calls share a statement; each resolves after its commit, and a bad one fails alone. */
export class Writer {
  readonly #batcher: Batcher<QueuedCall>;

  constructor(
    private readonly runtime: Runtime,
    lanes = LANES,
  ) {
    this.#batcher = new Batcher(lanes, (batch) => this.#send(batch));
  }

  write({ submissions, kinds, rows, bytes }: Call): Promise<void> {
    return new Promise((resolve, reject) =>
      this.#batcher.add({ submissions, kinds, rows, bytes, resolve, reject }),
    );
  }

  whenIdle(): Promise<void> {
    return this.#batcher.whenIdle();
  }

  /** Writes inside a transaction, in as many statements as it takes. */
  async writeIn(session: Session, { submissions, kinds }: Call, identify = false): Promise<Committed> {
    for (let start = 0; ;) {
      const created = submissions.slice(start, (start += batchLength(submissions, start)));
      const committed = await commit(session.preparing ?? session, { created, kinds, identify });
      if (committed.retired.length > 0) throw new KindRetiredError(committed.retired);
      if (start === submissions.length) return committed;
    }
  }

  newsOf({ submissions }: Call): News {
    const news = this.runtime.news();
    for (const submission of submissions) news.addChanges(submission);
    return news;
  }

  #send(batch: readonly QueuedCall[]): Promise<void> {
    return isolating(
      batch,
      async (calls) => {
        await this.#writeTogether(calls.length === 1 ? calls[0]! : merge(calls));
        for (const call of calls) call.resolve();
      },
      (calls, error) => rejectCalls(this.#batcher, calls, error),
    );
  }

  async #writeTogether(call: Call): Promise<void> {
    const { calls, clock, hints, handOff } = this.runtime;
    const isOneStatement = batchLength(call.submissions) === call.submissions.length;
    const reservation = isOneStatement
      ? handOff?.reserve(
          call.submissions.flatMap(({ steps }) => steps ?? []),
          true,
        )
      : undefined;
    const sentAt = performance.now();
    let committed: Committed;
    try {
      committed = await (isOneStatement
        ? this.writeIn(calls, call)
        : calls.transaction((session) => this.writeIn(session, call)));
      clock.observe(committed.now, sentAt);
    } catch (error) {
      reservation?.close(() => false);
      if (!(error instanceof DatabaseUnavailableError)) throw error;
      await resend(error, sentAt, () => this.#writeAgain(call));
      if (reservation) handOff!.doubt();
      return hints.publish(this.newsOf(call));
    }
    if (reservation) this.#cacheRuns(call);
    hints.publish(this.newsOf(call));
    reservation?.close(() => true, committed.addresses);
  }

  async #writeAgain(call: Call): Promise<void> {
    try {
      await this.runtime.calls.transaction((session) => this.#writeUnlessWritten(session, call));
    } catch (error) {
      if (!(error instanceof AlreadyWritten || sqlState(error) === '23505')) throw error;
    }
  }

  /** The primary keys stop a second copy of a run, but a job that has finished since has left its table. */
  async #writeUnlessWritten(session: Session, call: Call): Promise<void> {
    await this.writeIn(session, call);
    const job = call.submissions.find(({ runs }) => runs === undefined);
    if (job && (await hasHistory(session, job.runId))) throw new AlreadyWritten();
  }

  #cacheRuns({ submissions }: Call): void {
    for (const { runs = [], steps } of submissions) {
      if (steps?.[0]?.workerId === undefined) continue;
      for (const { run, input } of runs)
        this.runtime.runs.put({ run, facts: new Facts().set({ type: 'input' }, input) });
    }
  }
}

function merge(calls: readonly Call[]): Call {
  const kinds = new Set<string>();
  const submissions: Submission[] = [];
  for (const call of calls) {
    for (const kind of call.kinds) kinds.add(kind);
    for (const submission of call.submissions) submissions.push(submission);
  }
  return callOf(submissions, [...kinds]);
}
