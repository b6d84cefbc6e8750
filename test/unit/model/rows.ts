import assert from 'node:assert/strict';
import type { Graph } from '../../../lib/graph/graph.js';
import type { Changes, NewStep } from '../../../lib/run/changes.js';
import type { RunEvent } from '../../../lib/run/events.js';
import type { Fact, Need } from '../../../lib/run/facts.js';
import { isFinal, NO_ITEM, type FinalStepState, type Run, type StepKey } from '../../../lib/run/run.js';
import { NOTHING, type Json } from '../../../lib/values/payload.js';

export interface RunRow {
  run: Run;
  graph: Graph;
  input: Json;
}

export interface LiveRow extends NewStep {
  running: boolean;
  started: boolean;
  halt?: 'pause' | 'cancel';
}

export interface HistoryRow extends StepKey {
  state: FinalStepState;
  kind: string | null;
  started?: boolean;
  input?: Json;
  output?: Json;
  childRunId?: string | null;
}

export const keyOf = ({ runId, node, item }: StepKey) => `${runId} ${node} ${item}`;

/** Far smaller than the store's, so that small fan-outs need several pages. */
const PAGE = 2;

/** The tables, in memory. A write that PostgreSQL would refuse, or that would lose a result, fails the test. */
export class Rows {
  readonly runs = new Map<string, RunRow>();
  readonly live = new Map<string, LiveRow>();
  readonly history = new Map<string, HistoryRow>();
  readonly inbox = new Map<string, RunEvent[]>();
  readonly #chunks = new Map<string, string>();

  write({ runs = [], steps = [], records = [], chunks = [], messages = [], forgotten = [] }: Changes) {
    const touched = [...records, ...forgotten].map(keyOf);
    assert.equal(new Set(touched).size, touched.length, 'one statement writes a history row twice');
    for (const key of touched) {
      assert.notEqual(this.history.get(key)?.state, 'completed', `the result of ${key} is lost`);
    }
    for (const { run, graph, input } of runs) this.runs.set(run.id, { run: stored(run), graph, input });
    for (const step of steps) {
      assert(!this.live.has(keyOf(step)), `${keyOf(step)} starts while it is under way`);
      const old = step.revive ? this.history.get(keyOf(step)) : undefined;
      const input = step.revive === 'resume' && old?.started ? old.input! : step.input;
      this.live.set(keyOf(step), { ...step, input, running: false, started: old?.started ?? false });
    }
    for (const key of forgotten) this.history.delete(keyOf(key));
    for (const { runId, node, item, state, kind, output, child } of records) {
      const key = keyOf({ runId, node, item });
      const old = this.history.get(key);
      assert(!old || this.runs.get(runId)!.run.progress.retried, `${key} has two history rows`);
      assert(!this.live.has(key), `${key} ends while its step is live`);
      const childRunId = child?.runId ?? old?.childRunId;
      this.history.set(key, { ...old, runId, node, item, state, kind, output, childRunId });
    }
    for (const { runId, node, index, content } of chunks) {
      const key = keyOf({ runId, node, item: index });
      assert(!this.#chunks.has(key), `chunk ${key} is stored twice`);
      this.#chunks.set(key, content);
    }
    for (const { runId, event } of messages) this.send(runId, event);
  }

  update(run: Run) {
    this.runs.get(run.id)!.run = stored(run);
  }

  archive(step: LiveRow, state: FinalStepState, output?: Json) {
    assert(!this.history.has(keyOf(step)), `${keyOf(step)} has two history rows`);
    this.live.delete(keyOf(step));
    this.history.set(keyOf(step), { ...step, state, output });
  }

  forgetUnstarted(runId: string, node: number) {
    const key = keyOf({ runId, node, item: NO_ITEM });
    const row = this.history.get(key);
    if (row && !row.started && !row.childRunId) this.history.delete(key);
  }

  send(runId: string, event: RunEvent) {
    this.inbox.set(runId, [...(this.inbox.get(runId) ?? []), JSON.parse(JSON.stringify(event))]);
  }

  stepsOf(runId: string) {
    return [...this.live.values()].filter((step) => step.runId === runId);
  }

  /** Children that have not ended, or that a waiting message may revive. */
  openChildrenOf(runId: string) {
    return [...this.runs.values()]
      .map(({ run }) => run)
      .filter(({ id, parent, state }) => parent?.runId === runId && (!isFinal(state) || this.inbox.has(id)));
  }

  /** The ended steps or children of a node, in item order. */
  workOf(runId: string, node: number) {
    return [...this.history.values()]
      .filter((row) => row.runId === runId && row.node === node && (row.kind !== null || row.childRunId))
      .sort((a, b) => a.item - b.item);
  }

  nodeRow(runId: string, node: number) {
    return this.history.get(keyOf({ runId, node, item: NO_ITEM }));
  }

  inputOf(row: HistoryRow) {
    return row.input ?? this.runs.get(row.childRunId!)?.input ?? NOTHING;
  }

  read(runId: string, need: Need): Fact {
    if (need.type === 'input') return this.runs.get(runId)!.input;
    if (need.type === 'output') return this.nodeRow(runId, need.node)!.output!;
    if (need.type === 'chunk') return this.#chunks.get(keyOf({ runId, node: need.node, item: need.index }))!;
    const work = this.workOf(runId, need.node);
    if (need.type === 'results') {
      return `[${work.map(({ state, output }) => (state === 'completed' ? output : 'null')).join()}]`;
    }
    return work
      .filter(({ item, state }) => item >= need.from && (state === 'completed') === need.completed)
      .slice(0, PAGE)
      .map((row) => ({
        item: row.item,
        input: this.inputOf(row),
        output: row.output ?? NOTHING,
        childRunId: row.childRunId ?? null,
      }));
  }
}

/** A run as it comes back from its row. Only fields that are undefined may be lost on the way. */
function stored(run: Run): Run {
  return JSON.parse(
    JSON.stringify(run, function (key, value) {
      const original = this[key];
      const isPlain =
        typeof original === 'object'
          ? original === null || Array.isArray(original) || original.constructor === Object
          : typeof original !== 'number' || Number.isFinite(original);
      assert(isPlain, `"${key}" does not survive JSON`);
      return value;
    }),
  );
}
