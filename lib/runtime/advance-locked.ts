import type { Halt } from '../run/changes.js';
import { eventForChildren, haltsOf } from '../run/control.js';
import type { Reply, RunEvent } from '../run/events.js';
import type { Run } from '../run/run.js';
import { commit } from '../store/commit.js';
import type { Database } from '../store/connection/database.js';
import type { Session } from '../store/connection/session.js';
import { runsNeedingRetiredKinds } from '../store/fleet/kind-usage.js';
import { takeMessages, takePage } from '../store/runs/inbox.js';
import { lockRuns, readRuns, type LoadedRun } from '../store/runs/read-runs.js';
import { haltSteps, lockSteps, stepsOfRuns, tellChildren } from '../store/steps/halt-steps.js';
import { forgetUnstarted } from '../store/steps/revive.js';
import type { News } from './news.js';
import { planAdvances, type Planned, type Task } from './plan-advances.js';
import type { Runtime } from './runtime.js';

/** All that is kept of a run once it has been written, since a run may be large. */
export type LockedRun = Pick<Run, 'id' | 'definition'>;

export interface LockedRequest {
  /** Whether to wait for a run that another holds, or to leave it out. */
  readonly lock: 'wait' | 'skip';
  /** Applied to each run after all that waited in its inbox. Without one, the runs' timers are fired. */
  readonly event?: RunEvent;
  /** Further writes that commit with the event, given the runs that it changed. It may throw to undo all. */
  readonly alongside?: (session: Session, changed: readonly LockedRun[], news: News) => Promise<void>;
}

export interface LockedResult {
  /** The runs that were found and locked. */
  readonly runs: LockedRun[];
  readonly replies: Map<string, Reply>;
  /** Runs that were sent a message. */
  readonly messaged: Set<string>;
}

/** Milliseconds. A deadline may pass while its run is being advanced. */
const DEADLINE_MARGIN = 5000;
const TICK: RunEvent = { type: 'tick' };

/**
 * The way that always works: lock the runs, drain their inboxes, advance, and write, in one transaction.
 * Runs and inboxes that are too large to share a read take turns in memory.
 */
export async function advanceLocked(
  runtime: Runtime,
  db: Database,
  runIds: readonly string[],
  { lock, event, alongside }: LockedRequest,
): Promise<LockedResult> {
  const round = await db.transaction(async (session) => {
    const current = new LockedRound(runtime, session, event);
    const { loaded, large } = await lockRuns(session, runIds, lock);
    if (loaded.length > 0) await current.advance(loaded);
    for (const id of large) await current.advance(await readRuns(session, [id]));
    const changed = current.runs.filter(({ id }) => current.replies.get(id) === 'applied');
    if (changed.length > 0) await alongside?.(session, changed, current.news);
    return current;
  });
  for (const { id } of round.runs) runtime.runs.take(id);
  if (round.runs.length > 0) runtime.hints.publish(round.news);
  return round;
}

function isEnd({ type }: RunEvent): boolean {
  return type === 'ended';
}

/** Runs that are advanced together, by id, each as it now stands. */
type Group = Map<string, LoadedRun>;

function groupOf(runs: readonly LoadedRun[]): Group {
  return new Map(runs.map((loaded) => [loaded.run.id, loaded]));
}

class LockedRound implements LockedResult {
  readonly runs: LockedRun[] = [];
  readonly replies = new Map<string, Reply>();
  readonly messaged = new Set<string>();
  readonly news: News;

  constructor(
    private readonly runtime: Runtime,
    private readonly session: Session,
    private readonly event: RunEvent | undefined,
  ) {
    this.news = runtime.news();
  }

  async advance(loaded: readonly LoadedRun[]): Promise<void> {
    for (const { run } of loaded) this.runs.push({ id: run.id, definition: run.definition });
    const all = groupOf(loaded);
    const { taken, backlogs } = await takeMessages(this.session, [...all.keys()]);
    const together = groupOf(loaded.filter(({ run }) => !backlogs.has(run.id)));
    await this.#endBeforeStopping(together, taken);
    await this.#apply(together, (id) =>
      taken.has(id) || !this.event ? [...(taken.get(id) ?? []), TICK] : undefined,
    );
    await this.#applyEvent(together);
    for (const [id, pages] of backlogs) await this.#advanceByPages(all.get(id)!, pages);
  }

  async #advanceByPages(loaded: LoadedRun, pages: readonly number[][]): Promise<void> {
    const { id } = loaded.run;
    const alone = groupOf([loaded]);
    let hasHeardEnds = false;
    for (const page of pages) {
      const taken = new Map([[id, await takePage(this.session, id, page)]]);
      hasHeardEnds ||= await this.#endBeforeStopping(alone, taken);
      // Timers wait for the last page, which may hold a signal that was sent in time.
      await this.#apply(alone, () => (page === pages.at(-1) ? [...taken.get(id)!, TICK] : taken.get(id)));
    }
    await this.#applyEvent(alone);
  }

  /**
   * A step can end until its row is locked. A run that is about to be stopped hears of all such ends first, or it
   * might be undone although every node has completed. Leaves the other events in `taken` or in the inbox, and says
   * whether any run is about to be stopped.
   */
  async #endBeforeStopping(group: Group, taken: Map<string, RunEvent[]>): Promise<boolean> {
    const stopping = [...group.values()].flatMap(({ run }) =>
      this.#isStopping(run, taken.get(run.id)) ? run.id : [],
    );
    if (stopping.length === 0) return false;
    await lockSteps(this.session, stopping);
    const late = await takeMessages(this.session, stopping);
    const ends = new Map<string, RunEvent[]>();
    for (const id of stopping) {
      const events = [...(taken.get(id) ?? []), ...(late.taken.get(id) ?? [])];
      if (events.some(isEnd)) ends.set(id, events.filter(isEnd));
      if (events.length > 0)
        taken.set(
          id,
          events.filter((event) => !isEnd(event)),
        );
    }
    await this.#apply(group, (id) => ends.get(id));
    for (const [id, pages] of late.backlogs) {
      for (const page of pages) {
        const events = await takePage(this.session, id, page, 'ended');
        if (events.length > 0) await this.#apply(group, (each) => (each === id ? events : undefined));
      }
    }
    return true;
  }

  #isStopping({ progress }: Run, waiting: readonly RunEvent[] = []): boolean {
    if (progress.ending) return false;
    const isLate = (progress.deadlineAt ?? Infinity) <= this.runtime.clock.now() + DEADLINE_MARGIN;
    return isLate || [this.event, ...waiting].some((event) => event?.type === 'cancel');
  }

  async #applyEvent(group: Group): Promise<void> {
    const { event, replies } = this;
    if (!event) return;
    const barred =
      event.type === 'retry' ? await runsNeedingRetiredKinds(this.session, [...group.keys()]) : [];
    for (const id of barred) replies.set(id, 'kind-retired');
    await this.#apply(group, (id) => (replies.has(id) ? undefined : [event]), replies);
  }

  async #apply(
    group: Group,
    eventsOf: (id: string) => RunEvent[] | undefined,
    replies?: Map<string, Reply>,
  ): Promise<void> {
    const open = new Map<string, Task>();
    for (const { run, facts } of group.values()) {
      const events = eventsOf(run.id);
      if (!events) continue;
      const graph = await this.runtime.catalog.load(this.session, run.definition);
      // A copy, so that what the advance loads is let go with it.
      open.set(run.id, { run, graph, events, facts: facts.copy() });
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
      const applied = replies ? planned.filter(({ replies: [reply] }) => reply === 'applied') : planned;
      await this.#write(applied);
      for (const { run } of applied) group.set(run.id, { ...group.get(run.id)!, run });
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
    for (const { halt, runIds } of halts.values()) {
      for (const part of haltsOf(halt)) await this.#halt(runIds, part);
    }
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
