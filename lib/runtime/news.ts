import type { LifecycleEvent } from '../events.js';
import type { Graph } from '../graph/graph.js';
import type { Changes, Halt } from '../run/changes.js';
import { isFinal, wakeAt, type FinalRunState, type Failure, type Run } from '../run/run.js';
import { gatesIn, initialState } from '../store/insert-changes.js';
import type { OutcomeCounts } from '../store/queries/throughput.js';
import { OutcomeTally } from './outcome-tally.js';

export interface WorkHint {
  readonly kind: string;
  readonly queue: string;
  readonly priority: number;
}

export type ScannerName =
  'inbox' | 'wait' | 'deadline' | 'recovery' | 'gates' | 'schedule' | 'retention' | 'keys';

/** What a write means for others, gathered while it is made and published once it has committed. */
export class News {
  /** Steps that became available, with the most urgent priority of each kind and queue. */
  readonly work = new Map<string, WorkHint>();
  /** When each scanner has something to do, on the database's clock. */
  readonly due: Partial<Record<ScannerName, number>> = {};
  readonly finished: string[] = [];
  readonly events: LifecycleEvent[] = [];
  /** More changed than the above can say: workers should look for themselves. */
  look = false;
  /** More runs finished than are listed. */
  finishedMore = false;
  /** Running steps may have been paused or cancelled. */
  halted = false;
  outcomes?: OutcomeTally;
  /** A queue that this process has just paused. Others learn of it by looking. */
  pausedQueue?: string;
  #lastWork?: WorkHint;

  constructor(readonly wantsEvents = false) {}

  addWork(hint: WorkHint): void {
    const last = this.#lastWork;
    if (last?.kind === hint.kind && last.queue === hint.queue && last.priority <= hint.priority) return;
    const { kind, queue, priority } = hint;
    const key = `${kind}\n${queue}`;
    this.#lastWork = { kind, queue, priority: Math.min(priority, this.work.get(key)?.priority ?? priority) };
    this.work.set(key, this.#lastWork);
  }

  addDue(scanner: ScannerName, time = 0): void {
    this.due[scanner] = Math.min(this.due[scanner] ?? time, time);
  }

  addOutcome(queue: string, outcome: keyof OutcomeCounts): void {
    (this.outcomes ??= new OutcomeTally()).of(queue)[outcome]++;
  }

  addFinished(runId: string, name: string, state: FinalRunState, error?: Failure): void {
    this.finished.push(runId);
    if (this.wantsEvents) this.events.push({ type: `run.${state}`, runId, name, error });
  }

  addRun(run: Run, graph: Graph): void {
    if (isFinal(run.state))
      return this.addFinished(run.id, graph.name, run.state, run.progress.ending?.failure);
    const time = wakeAt(run);
    if (time !== null) this.addDue('wait', time);
  }

  /** Steps that leave or rejoin a queue also change what waits behind their limits, so workers look afresh. */
  addHalt(halt: Pick<Halt, 'type'>): void {
    this.look = true;
    this.halted ||= halt.type !== 'resume';
  }

  addChanges(changes: Changes): void {
    for (const step of changes.steps ?? []) {
      if (initialState(step) === 'available') this.addWork(step);
      if (step.runAt !== undefined) this.addDue('wait', step.runAt);
      if (step.deadlineAt !== undefined) this.addDue('deadline', step.deadlineAt);
    }
    for (const { run, graph } of changes.runs ?? []) this.addRun(run, graph);
    if (changes.messages?.length) this.addDue('inbox');
    if (gatesIn(changes)) this.addDue('gates');
  }
}
