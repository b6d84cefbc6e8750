import { given } from '../graph/declaring.js';
import type { Routing } from '../graph/definition.js';
import type { Graph } from '../graph/graph.js';
import { startRun } from '../run/advance.js';
import { bytesOf, type Changes, type NewStep } from '../run/changes.js';
import { NO_ITEM } from '../run/run.js';
import type { Json } from '../values/payload.js';
import type { Sized } from './batcher.js';
import type { Runtime } from './runtime.js';

/** When and where a run goes, with times on the database's clock. */
export interface Placement {
  readonly routing?: Partial<Routing>;
  readonly startAt?: number;
  readonly deadlineAt?: number;
  /** The sequence in which the run waits for its turn. */
  readonly sequenceGate?: string;
  /** The limit at which a job starts out parked. */
  readonly gate?: string;
}

/** The rows of one new run. Its id is known before it is sent, so that it can be sent again safely. */
export interface Submission extends Changes, Sized {
  readonly runId: string;
}

/**
 * A plain job, which is its own one step. It is no object literal, since V8 soon allocates those in the old generation
 * when they outlive a statement. There they would keep their inputs alive until a full collection.
 */
export class JobSubmission implements Submission, NewStep {
  readonly node = 0;
  readonly item = NO_ITEM;
  readonly nodeId = null;
  readonly rows = 1;
  readonly runId: string;
  readonly kind: string;
  readonly queue: string;
  readonly priority: number;
  readonly runAt?: number;
  readonly deadlineAt?: number;
  readonly sequenceGate?: string;
  readonly gate?: string;
  workerId?: number = undefined;

  constructor(
    runtime: Runtime,
    { kind, routing }: { readonly kind: string; readonly routing: Routing },
    readonly input: Json,
    readonly context: Json | null,
    placement: Placement,
  ) {
    this.runId = runtime.newId();
    this.kind = kind;
    this.queue = placement.routing?.queue ?? routing.queue;
    this.priority = placement.routing?.priority ?? routing.priority;
    this.runAt = placement.startAt;
    this.deadlineAt = placement.deadlineAt;
    this.sequenceGate = placement.sequenceGate;
    this.gate = placement.gate;
  }

  get steps(): NewStep[] {
    return [this];
  }

  get bytes(): number {
    return this.input.length + (this.context?.length ?? 0);
  }
}

export function workflowSubmission(
  runtime: Runtime,
  graph: Graph,
  input: Json,
  context: Json | null,
  { routing, startAt, deadlineAt, sequenceGate }: Placement,
): Submission {
  const runId = runtime.newId();
  const changes = startRun(
    graph,
    { id: runId, input, context, progress: given({ routing, startAt, deadlineAt }), sequenceGate },
    runtime.surroundings(),
  );
  const { runs, steps, records, chunks, messages } = changes;
  const rows = runs!.length + steps!.length;
  return { runId, runs, steps, records, chunks, messages, rows, bytes: bytesOf(changes) };
}
