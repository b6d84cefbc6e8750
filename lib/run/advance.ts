import type { WorkNode } from '../graph/definition.js';
import type { Graph } from '../graph/graph.js';
import type { Json } from '../values/payload.js';
import type { Changes, Halt } from './changes.js';
import { noteCompensation, onCompensationEnded } from './compensation.js';
import { control, DEADLINE_FAILURE, stop } from './control.js';
import { Draft, type Environment } from './draft.js';
import type { Reply, RunEvent, SignalEvent } from './events.js';
import { Facts, type Need } from './facts.js';
import { finishIfDone } from './finish.js';
import { moveCandidates, onNodeEnded } from './nodes.js';
import { isFinal, Mark, OPEN_MARKS, type Progress, type Run } from './run.js';
import { keepSignal } from './waits.js';

export type Surroundings = Omit<Environment, 'startChild'>;

export interface Advance {
  readonly run: Run;
  readonly changes: Changes;
  /** One for each event, in order. */
  readonly replies: readonly Reply[];
  /** Outputs that need not be read again. */
  readonly outputs: ReadonlyMap<number, Json>;
  /** To be applied after the changes. */
  readonly halt?: Halt;
  /** Nodes whose old records are to be deleted before the changes. */
  readonly reopened?: readonly number[];
}

/**
 * The rule book: every workflow rule is reached from here, and none does I/O. When a rule needs a
 * stored value that `facts` lacks, the answer is the list of needs; load them and call again.
 */
export function advance(
  graph: Graph,
  run: Run,
  events: readonly RunEvent[],
  facts: Facts,
  surroundings: Surroundings,
): Advance | { readonly needs: readonly Need[] } {
  const draft = draftOf(graph, run, facts, surroundings);
  const replies = events.map((event) => apply(draft, event));
  if (!isFinal(draft.state)) proceed(draft);
  if (draft.needs.length > 0) return { needs: draft.needs };
  const { changes, outputs, halt, reopened } = draft;
  return { run: draft.toRun(), changes, replies, outputs, halt, reopened };
}

export function draftOf(graph: Graph, run: Run, facts: Facts, surroundings: Surroundings): Draft {
  return new Draft(graph, run, facts, environmentOf(surroundings), noChanges());
}

/** What a run would say to a signal, without moving it on. */
export function replyToSignal(graph: Graph, run: Run, event: SignalEvent, surroundings: Surroundings): Reply {
  return keepSignal(draftOf(graph, run, new Facts(), surroundings), event);
}

export interface RunRequest extends Pick<Run, 'id' | 'context'> {
  readonly input: Json;
  readonly progress: Pick<Progress, 'routing' | 'startAt' | 'deadlineAt'>;
  /** The run starts no node until an `admit` event. */
  readonly sequenceGate?: string;
}

/** The rows of a new run: itself, its first steps and its first children. */
export function startRun(graph: Graph, request: RunRequest, surroundings: Surroundings): Changes {
  const changes = noChanges();
  begin(graph, request, null, environmentOf(surroundings), changes);
  return changes;
}

function begin(
  graph: Graph,
  { id, context, input, progress, sequenceGate }: RunRequest,
  parent: Run['parent'],
  environment: Environment,
  changes: Required<Changes>,
): void {
  const marks = Mark.pending.repeat(graph.nodes.length);
  const run: Run = {
    id,
    definition: graph.hash,
    revision: 0,
    state: 'running',
    marks,
    undoMarks: null,
    progress,
    context,
    parent,
  };
  const draft = new Draft(graph, run, new Facts().set({ type: 'input' }, input), environment, changes);
  const { deadline } = graph.definition;
  if (deadline !== undefined) draft.progress.deadlineAt ??= (progress.startAt ?? environment.now) + deadline;
  if (sequenceGate !== undefined) Object.assign(draft.progress, { blocked: true, sequenced: true });
  addRoots(draft);
  proceed(draft);
  changes.runs.push({ run: draft.toRun(), graph, input, sequenceGate });
}

function startChild(parent: Draft, node: number, item: number, input: Json): void {
  const { id: nodeId, child } = parent.node<WorkNode>(node);
  const { environment, progress, run } = parent;
  const routing =
    progress.routing || child!.nodeRouting ? { ...progress.routing, ...child!.nodeRouting } : undefined;
  begin(
    parent.graph.children.get(child!.hash)!,
    { id: environment.newId(), context: run.context, input, progress: routing ? { routing } : {} },
    { runId: run.id, node, item, nodeId, needsResult: child!.needsResult },
    environment,
    parent.changes,
  );
}

function apply(draft: Draft, event: RunEvent): Reply {
  switch (event.type) {
    case 'ended':
      noteCompensation(draft, event.compensation);
      if (event.node < 0) onCompensationEnded(draft, event);
      else onNodeEnded(draft, event);
      return 'applied';
    case 'signal':
      return keepSignal(draft, event);
    case 'admit':
      draft.progress.blocked = undefined;
      for (const index of draft.nodesMarked(Mark.pending)) draft.candidates.add(index);
      return 'applied';
    case 'tick':
      // Only a tick fires timers: it comes after the inbox, so a signal sent in time is never overtaken.
      for (const index of draft.nodesMarked(Mark.waiting)) draft.candidates.add(index);
      return 'applied';
    default:
      return control(draft, event);
  }
}

function proceed(draft: Draft): void {
  const { progress } = draft;
  const { now } = draft.environment;
  if (!progress.ending && (progress.deadlineAt ?? Infinity) <= now && OPEN_MARKS.test(draft.marks)) {
    stop(draft, { state: 'failed', compensate: true, failure: DEADLINE_FAILURE });
  }
  if (progress.startAt !== undefined && progress.startAt <= now) {
    progress.startAt = undefined;
    addRoots(draft);
  }
  if (progress.ending || (progress.startAt === undefined && !progress.blocked)) moveCandidates(draft);
  finishIfDone(draft);
}

function addRoots(draft: Draft): void {
  for (const index of draft.graph.roots) draft.candidates.add(index);
}

function environmentOf({ now, maxPayloadBytes, newId }: Surroundings): Environment {
  return { now, maxPayloadBytes, newId, startChild };
}

function noChanges(): Required<Changes> {
  return { runs: [], steps: [], records: [], chunks: [], messages: [], forgotten: [] };
}
