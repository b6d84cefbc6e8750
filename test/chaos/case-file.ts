import type { Evidence, RunRow, StepRow } from './evidence.js';
import { stepKey, type Effect, type Entry } from './journal.js';

export const keyOf = (step: StepRow) => stepKey(step.runId, step.nodeId, step.item, step.kind);

/** The evidence, indexed. */
export class CaseFile {
  readonly runs: Map<string, RunRow>;
  readonly effects: Map<string, Effect>;
  private readonly entriesByType: Map<string, Entry[]>;
  private readonly runsByName: Map<string, RunRow[]>;
  private readonly runsByToken: Map<string, RunRow[]>;
  private readonly stepsByRun: Map<string, StepRow[]>;

  constructor(readonly evidence: Evidence) {
    this.entriesByType = Map.groupBy(evidence.entries, ({ type }) => type);
    this.runs = new Map(evidence.runs.map((run) => [run.id, run]));
    this.effects = new Map(this.entries('effect').map((effect) => [effect.id, effect]));
    this.runsByName = Map.groupBy(evidence.runs, ({ name }) => name);
    this.runsByToken = Map.groupBy(evidence.runs, ({ input }) => input?.token);
    this.stepsByRun = Map.groupBy(evidence.steps, ({ runId }) => runId);
  }

  entries<Type extends Entry['type']>(type: Type) {
    return (this.entriesByType.get(type) ?? []) as (Entry & { type: Type })[];
  }

  named(name: string): RunRow[] {
    return this.runsByName.get(name) ?? [];
  }

  madeBy(token: string): RunRow[] {
    return this.runsByToken.get(token) ?? [];
  }

  completedSteps(runId: string): StepRow[] {
    return this.stepsByRun.get(runId)?.filter(({ state }) => state === 'completed') ?? [];
  }

  /**
   * The call whose outcome was recorded for a job. It held the lease from start to end, so orders and limits bind
   * it. They cannot bind a frozen process that wakes up in the middle of a handler.
   */
  winner(job: RunRow): Effect | undefined {
    return this.effects.get(this.completedSteps(job.id)[0]?.output?.by);
  }
}
