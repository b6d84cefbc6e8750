import assert from 'node:assert/strict';
import { compileWorkflow } from '../../../lib/graph/compile.js';
import type { WorkflowDeclaration } from '../../../lib/graph/workflow.js';
import { advance, startRun, type Advance } from '../../../lib/run/advance.js';
import type { Changes, Halt } from '../../../lib/run/changes.js';
import { eventForChildren, haltsOf } from '../../../lib/run/control.js';
import type { EndedEvent, RunEvent } from '../../../lib/run/events.js';
import { Facts, readsHistory } from '../../../lib/run/facts.js';
import { isFinal, Mark, wakeAt, type FinalStepState } from '../../../lib/run/run.js';
import { decode, encode, type Json } from '../../../lib/values/payload.js';
import { environment } from '../graph/compiling.js';
import { BEHAVIOURS } from './graphs.js';
import { checkEnd, checkStarts } from './invariants.js';
import type { Random } from './random.js';
import { Rows, type LiveRow } from './rows.js';

export const ROOT = 'root';
const MAX_MOVES = 50_000;

/** One run and its descendants, moved by the rule book as workers, scanners and callers would move them. */
export class World {
  readonly rows = new Rows();
  now = 0;
  retried = false;
  /** How many attempts have begun. */
  starts = 0;
  #ids = 0;

  constructor(
    workflow: WorkflowDeclaration<any, any>,
    input: unknown,
    private readonly random: Random,
    startAt?: number,
  ) {
    const { graph } = compileWorkflow(workflow, environment());
    const request = { id: ROOT, context: null, input: encode(input), progress: { startAt } };
    this.#write(startRun(graph, request, this.#surroundings()));
  }

  get root() {
    return this.rows.runs.get(ROOT)!.run;
  }

  /** A caller's action, which first drains the run's inbox. */
  call(runId: string, event: RunEvent) {
    if (this.rows.inbox.has(runId)) this.#drain(runId);
    const result = this.#advance(runId, [event], true)!;
    if (result.replies[0] === 'applied') this.#commit(result);
    return result.replies[0]!;
  }

  /** Drains every inbox, as an action does before it returns. */
  deliver() {
    for (const runId of this.rows.inbox.keys()) this.#drain(runId);
  }

  /** Does one of the things that could happen next. False when nothing can. */
  move() {
    const moves: (() => unknown)[] = [];
    for (const step of this.rows.live.values()) {
      if (step.running) moves.push(() => this.#finish(step));
      else if (!step.halt) moves.push(() => ((step.running = step.started = true), this.starts++));
    }
    for (const runId of this.rows.inbox.keys()) moves.push(() => this.#drain(runId));
    for (const { run, graph } of this.rows.runs.values()) {
      const time = wakeAt(run);
      if (time !== null && (time <= this.now || moves.length === 0 || this.random.chance(10))) {
        moves.push(() => ((this.now = Math.max(this.now, time)), this.#drain(run.id)));
      }
      const waits = graph.nodes.some(
        (node, index) => node.type === 'wait' && node.signal === 'go' && run.marks[index] === Mark.waiting,
      );
      if (waits && run.state !== 'paused') {
        moves.push(() => this.call(run.id, { type: 'signal', name: 'go', payload: '"went"' }));
      }
    }
    if (moves.length > 0) this.random.pick(moves)();
    return moves.length > 0;
  }

  /** Moves until nothing is left to do, by when every run must have ended. */
  settle() {
    for (let moves = 0; this.move(); moves++) assert(moves < MAX_MOVES, 'the run never comes to rest');
    for (const { run } of this.rows.runs.values()) {
      assert(isFinal(run.state), `${run.id} is stuck: ${run.state}, ${run.marks}`);
    }
  }

  #finish(step: LiveRow) {
    let output: Json | undefined;
    let state: FinalStepState = 'completed';
    try {
      output = encode(BEHAVIOURS[step.kind]!(decode(step.input), this.retried));
    } catch {
      state = step.halt === 'cancel' ? 'cancelled' : 'discarded';
    }
    const event = endOf(step, state);
    // A worker plans before the outcome is in history, and falls back on the inbox.
    const plan = this.random.chance(60) && this.#advance(step.runId, [{ ...event, output }], false);
    this.rows.archive(step, state, output);
    if (plan && !plan.halt) this.#commit(plan);
    else this.rows.send(step.runId, event);
  }

  #drain(runId: string) {
    const events = this.rows.inbox.get(runId) ?? [];
    this.rows.inbox.delete(runId);
    this.#commit(this.#advance(runId, [...events, { type: 'tick' }], true)!);
  }

  #advance(runId: string, events: RunEvent[], inHistory: boolean): Advance | undefined {
    const { run, graph } = this.rows.runs.get(runId)!;
    const before = JSON.stringify(run);
    for (const facts = new Facts(); ;) {
      const result = advance(graph, run, events, facts, this.#surroundings());
      assert.equal(JSON.stringify(run), before, 'an advance changed the run that it was given');
      if (!('needs' in result)) return result;
      if (!inHistory && result.needs.some(readsHistory)) return undefined;
      for (const need of result.needs) {
        const fact = this.rows.read(runId, need);
        assert.notEqual(fact, undefined, `${JSON.stringify(need)} is not stored`);
        facts.set(need, fact);
      }
    }
  }

  #commit({ run, changes, halt, reopened = [] }: Advance) {
    for (const node of reopened) this.rows.forgetUnstarted(run.id, node);
    this.rows.update(run);
    this.#write(changes);
    for (const part of halt ? haltsOf(halt) : []) this.#halt(run.id, part);
    if (isFinal(run.state)) checkEnd(this.rows, run.id);
  }

  #write(changes: Changes) {
    this.rows.write(changes);
    checkStarts(this.rows, changes);
    for (const { run } of changes.runs ?? []) if (isFinal(run.state)) checkEnd(this.rows, run.id);
  }

  #halt(runId: string, halt: Halt) {
    for (const step of this.rows.stepsOf(runId)) {
      if (halt.type !== 'stop') {
        if (step.halt !== 'cancel') step.halt = halt.type === 'pause' ? 'pause' : undefined;
      } else if (step.running && halt.awaited.includes(step.node)) {
        step.halt = 'cancel';
      } else if (step.node >= 0 || !halt.compensate) {
        this.rows.archive(step, 'cancelled');
        this.rows.send(runId, endOf(step, 'cancelled'));
      }
    }
    for (const { id } of this.rows.openChildrenOf(runId)) this.rows.send(id, eventForChildren(halt));
  }

  #surroundings() {
    return { now: this.now, maxPayloadBytes: 2 ** 20, newId: () => `run${++this.#ids}` };
  }
}

function endOf({ node, item }: LiveRow, state: FinalStepState): EndedEvent {
  const error = state === 'discarded' ? { name: 'Error', message: 'As planned' } : undefined;
  return { type: 'ended', node, item, state, error };
}

/** All of a run's end that the order of events must not change. */
export function endingOf({ root, rows }: World) {
  const outputs = root.marks
    .split('')
    .map((mark, node) => (mark === Mark.completed ? decode(rows.nodeRow(ROOT, node)!.output!) : null));
  return { state: root.state, marks: root.marks, outputs };
}
