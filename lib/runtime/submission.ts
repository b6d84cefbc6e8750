import { given } from '../graph/declaring.js';
import type { Routing } from '../graph/definition.js';
import type { Graph } from '../graph/graph.js';
import { startRun } from '../run/advance.js';
import { bytesOf, type Changes } from '../run/changes.js';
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

export function jobSubmission(
  runtime: Runtime,
  { kind, routing }: { readonly kind: string; readonly routing: Routing },
  input: Json,
  context: Json | null,
  placement: Placement,
): Submission {
  const runId = runtime.newId();
  const step = {
    runId,
    node: 0,
    item: NO_ITEM,
    nodeId: null,
    kind,
    queue: placement.routing?.queue ?? routing.queue,
    priority: placement.routing?.priority ?? routing.priority,
    input,
    context,
    runAt: placement.startAt,
    deadlineAt: placement.deadlineAt,
    sequenceGate: placement.sequenceGate,
    gate: placement.gate,
    workerId: undefined,
  };
  return { runId, steps: [step], rows: 1, bytes: input.length + (context?.length ?? 0) };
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
