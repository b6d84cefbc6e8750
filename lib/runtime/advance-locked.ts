import type { Halt } from '../run/changes.js';
import { eventForChildren } from '../run/control.js';
import type { Reply, RunEvent } from '../run/events.js';
import { Facts } from '../run/facts.js';
import type { Run } from '../run/run.js';
import { commit } from '../store/commit.js';
import type { Database } from '../store/connection/database.js';
import type { Session } from '../store/connection/session.js';
import { runsNeedingRetiredKinds } from '../store/fleet/kind-usage.js';
import { takeMessages } from '../store/runs/inbox.js';
import { readRuns, type LoadedRun } from '../store/runs/read-runs.js';
import { haltSteps, stepsOfRuns, tellChildren } from '../store/steps/halt-steps.js';
import { forgetUnstarted } from '../store/steps/revive.js';
import type { News } from './news.js';
import { planAdvances, type Planned, type Task } from './plan-advances.js';
import type { Runtime } from './runtime.js';

export interface LockedRequest {
  /** Whether to wait for a run that another holds, or to leave it out. */
  readonly lock: 'wait' | 'skip';
  /** Applied to each run after all that waited in its inbox. Without one, the runs' timers are fired. */
  readonly event?: RunEvent;
  /** Further writes that commit with the event, given the runs that it changed. It may throw to undo all. */
  readonly alongside?: (session: Session, changed: readonly Run[], news: News) => Promise<void>;
}

export interface LockedResult {
  /** The runs that were found and locked, as they now stand. */
  readonly runs: Map<string, Run>;
  readonly replies: Map<string, Reply>;
  /** Runs that were sent a message. */
  readonly messaged: Set<string>;
}

const TICK: RunEvent = { type: 'tick' };

/** The way that always works: lock the runs, drain their inboxes, advance, and write, in one transaction. */
export async function advanceLocked(
  runtime: Runtime,
  db: Database,
  runIds: readonly string[],
  { lock, event, alongside }: LockedRequest,
): Promise<LockedResult> {
  const round = await db.transaction(async (session) => {
    const loaded = await readRuns(session, runIds, lock);
    const current = new LockedRound(runtime, session, loaded);
    if (loaded.length === 0) return current;
    const inbox = await takeMessages(session, [...current.runs.keys()]);
    await current.apply((id) => (inbox.has(id) || !event ? [...(inbox.get(id) ?? []), TICK] : undefined));
    if (!event) return current;
    const barred = event.type === 'retry' ? await runsNeedingRetiredKinds(session, runIds) : [];
    for (const id of barred) current.replies.set(id, 'kind-retired');
    await current.apply((id) => (current.replies.has(id) ? undefined : [event]), current.replies);
    const changed = [...current.runs.values()].filter(({ id }) => current.replies.get(id) === 'applied');
    if (changed.length > 0) await alongside?.(session, changed, current.news);
    return current;
  });
  for (const id of round.runs.keys()) runtime.runs.take(id);
  if (round.runs.size > 0) runtime.hints.publish(round.news);
  return round;
}

class LockedRound implements LockedResult {
  readonly runs = new Map<string, Run>();
  readonly replies = new Map<string, Reply>();
  readonly messaged = new Set<string>();
  readonly news: News;
  /** Good for one advance: some of what it loads is outdated by its own write. */
  readonly #facts = new Map<string, Facts>();

  constructor(
    private readonly runtime: Runtime,
    private readonly session: Session,
    loaded: readonly LoadedRun[],
  ) {
    this.news = runtime.news();
    for (const { run, facts } of loaded) {
      this.runs.set(run.id, run);
      this.#facts.set(run.id, facts);
    }
  }

  async apply(eventsOf: (id: string) => RunEvent[] | undefined, replies?: Map<string, Reply>): Promise<void> {
    const open = new Map<string, Task>();
    for (const run of this.runs.values()) {
      const events = eventsOf(run.id);
      if (!events) continue;
      const graph = await this.runtime.catalog.load(this.session, run.definition);
      open.set(run.id, { run, graph, events, facts: this.#facts.get(run.id) ?? new Facts() });
      this.#facts.delete(run.id);
    }
    while (open.size > 0) {
      const planned = await planAdvances(this.runtime, this.session, [...open.values()], { inHistory: true });
      for (const {
        run,
        replies: [reply],
      } of planned) {
        open.delete(run.id);
        replies?.set(run.id, reply!);
      }
      await this.#write(replies ? planned.filter(({ replies: [reply] }) => reply === 'applied') : planned);
    }
  }

  async #write(planned: readonly Planned[]): Promise<void> {
    if (planned.length === 0) return;
    const reopened = planned.flatMap(({ run, reopened: nodes = [] }) =>
      nodes.map((node) => ({ runId: run.id, node })),
    );
    if (reopened.length > 0) await forgetUnstarted(this.session, reopened);
    const { gated } = await commit(this.session, { updates: planned });
    if (gated) this.news.addDue('gates');

    const halts = new Map<string, { halt: Halt; runIds: string[] }>();
    for (const { run, changes, halt, task } of planned) {
      this.runs.set(run.id, run);
      if (run.state !== task.run.state || run.state === 'running' || run.state === 'paused') {
        this.news.addRun(run, task.graph);
      }
      this.news.addChanges(changes);
      for (const { runId } of changes.messages ?? []) this.messaged.add(runId);
      if (!halt) continue;
      const key = JSON.stringify(halt);
      if (!halts.has(key)) halts.set(key, { halt, runIds: [] });
      halts.get(key)!.runIds.push(run.id);
    }
    for (const { halt, runIds } of halts.values()) await this.#halt(runIds, halt);
  }

  async #halt(runIds: readonly string[], halt: Halt): Promise<void> {
    const halted = await haltSteps(this.session, stepsOfRuns(runIds), halt);
    const event = eventForChildren(halt);
    for (const id of await tellChildren(this.session, runIds, event)) this.messaged.add(id);
    if (halt.type === 'stop') for (const { runId } of halted) this.messaged.add(runId);
    if (this.messaged.size > 0) this.news.addDue('inbox');
    this.news.addHalt(halt);
  }
}
