import type { Graph } from '../graph/graph.js';
import { advance, type Advance } from '../run/advance.js';
import { bytesOf } from '../run/changes.js';
import type { RunEvent } from '../run/events.js';
import { readsHistory } from '../run/facts.js';
import type { Session } from '../store/connection/session.js';
import { readFacts, type Wanted } from '../store/runs/read-facts.js';
import type { LoadedRun } from '../store/runs/read-runs.js';
import type { Runtime } from './runtime.js';

export interface Task extends LoadedRun {
  readonly graph: Graph;
  readonly events: readonly RunEvent[];
}

export interface Planned extends Advance {
  readonly task: Task;
}

/** Payload bytes that one plan reads and makes, unless a single run needs more. */
const BUDGET = 16 * 2 ** 20;

/**
 * Runs the rule book over many runs, loading between rounds the facts that it asks for. It leaves out tasks
 * past its memory budget and, unless all of a task's outcomes are `inHistory`, those that must read history.
 */
export async function planAdvances(
  runtime: Runtime,
  session: Session,
  tasks: readonly Task[],
  { inHistory }: { readonly inHistory: boolean },
): Promise<Planned[]> {
  const surroundings = runtime.surroundings();
  const planned: Planned[] = [];
  let made = 0;
  let read = 0;
  for (let open = tasks; open.length > 0;) {
    const waiting: Task[] = [];
    const wanted: Wanted[] = [];
    for (const task of open) {
      if (made >= BUDGET) return planned;
      const result = advance(task.graph, task.run, task.events, task.facts, surroundings);
      if (!('needs' in result)) {
        const { run, changes, replies, outputs, halt, reopened } = result;
        planned.push({ run, changes, replies, outputs, halt, reopened, task });
        made += bytesOf(changes);
      } else if (inHistory || !result.needs.some(readsHistory)) {
        waiting.push(task);
        for (const need of result.needs) wanted.push({ runId: task.run.id, need, facts: task.facts });
      }
    }
    if (waiting.length === 0 || (read >= BUDGET && planned.length > 0)) break;
    const { maxPayloadBytes } = runtime.settings;
    read += await readFacts(session, wanted, { budget: BUDGET - read, maxPayloadBytes });
    open = waiting;
  }
  return planned;
}
