import type { Changes, Chunk, Message, NewRun, NewStep, NodeRecord } from '../run/changes.js';
import { isFinal, wakeAt, type Run, type StepKey } from '../run/run.js';
import { askToExamine } from './admission/gate-checks.js';
import { KEY_COLUMNS, located, SAME_KEY, withError } from './fragments.js';
import { rows, type Columns } from './rows.js';
import { EMPTY, jsonOrNull, raw, sql, type Sql } from './sql.js';
import { inputColumns, isLarge, storeLargeInputs } from './step-inputs.js';
import { routeOf } from './steps/streams.js';
import {
  CHUNKS,
  FINISHED_STEPS,
  INBOX,
  LIVE_STEPS,
  NEXT_POSITION,
  NOW,
  RUNS,
  SEQUENCE_ENTRIES,
} from './tables.js';

/**
 * One CTE for each kind of row that is present. `allowed` is a condition on `v.owner`, which is 0 for a row of
 * `created`, and else the number of its changes in `updated`, from 1.
 */
export function insertChanges(created: readonly Changes[], updated: readonly Changes[], allowed: Sql): Sql[] {
  const parts: Sql[] = [];
  const add = <T>(pick: (changes: Changes) => T[] | undefined, write: Writer<T>): void => {
    const items: T[] = [];
    const owners: number[] = [];
    const gather = (changes: Changes, owner: number): void => {
      for (const item of pick(changes) ?? NONE) {
        items.push(item);
        owners.push(owner);
      }
    };
    for (const changes of created) gather(changes, 0);
    updated.forEach((changes, index) => gather(changes, index + 1));
    if (items.length > 0) parts.push(write(items, { owner: ['int', (_, index) => owners[index]] }, allowed));
  };
  add((changes) => changes.runs, insertRuns);
  add((changes) => changes.steps, insertSteps);
  add((changes) => changes.records, insertRecords);
  add((changes) => changes.chunks, insertChunks);
  add((changes) => changes.messages, insertMessages);
  add((changes) => changes.forgotten, deleteHistory);
  add(entriesIn, insertEntries);
  add(gatesIn, insertGateChecks);
  return parts;
}

const NONE: never[] = [];
/** About as many as share a page of the live steps. */
const STEPS_A_PAGE = 16;

type Writer<T> = (items: readonly T[], owner: Columns<unknown>, allowed: Sql) => Sql;

export function runColumns<T>(runOf: (item: T) => Run): Columns<T> {
  return {
    id: ['uuid', (item) => runOf(item).id],
    revision: ['bigint', (item) => runOf(item).revision],
    state: ['text', (item) => runOf(item).state],
    finished: ['boolean', (item) => isFinal(runOf(item).state)],
    marks: ['text', (item) => runOf(item).marks],
    undo_marks: ['text', (item) => runOf(item).undoMarks],
    wake_at: ['time', (item) => wakeAt(runOf(item))],
    progress: ['json', (item) => progressOf(runOf(item))],
  };
}

function progressOf({ progress }: Run): string | null {
  return Object.keys(progress).length === 0 ? null : JSON.stringify(progress);
}

const insertRuns: Writer<NewRun> = (runs, owner, allowed) => sql`new_runs AS (
  INSERT INTO ${RUNS} (id, revision, created_at, finished_at, wake_at, parent_run_id, parent_node, parent_item,
    parent_needs_result, parent_node_id, state, workflow, definition, marks, undo_marks, sequence_gate, progress,
    context, input)
  SELECT id, revision, ${NOW}, CASE WHEN finished THEN ${NOW} END, wake_at, parent_run_id, parent_node, parent_item,
    parent_needs_result, parent_node_id, state, workflow, definition, marks, undo_marks, sequence_gate, progress,
    context, input
  FROM (${rows<NewRun>(runs, {
    ...owner,
    ...runColumns(({ run }) => run),
    parent_run_id: ['uuid', ({ run }) => run.parent?.runId],
    parent_node: ['int', ({ run }) => run.parent?.node],
    parent_item: ['int', ({ run }) => run.parent?.item],
    parent_needs_result: ['boolean', ({ run }) => run.parent?.needsResult],
    parent_node_id: ['text', ({ run }) => run.parent?.nodeId],
    workflow: ['text', ({ graph }) => graph.name],
    definition: ['text', ({ run }) => run.definition],
    sequence_gate: ['text', ({ sequenceGate }) => sequenceGate],
    context: ['jsonb', ({ run }) => run.context],
    input: ['payload', ({ input }) => input],
  })}) v WHERE ${allowed}
)`;

export function initialState(step: NewStep): 'running' | 'pending' | 'scheduled' | 'available' {
  if (step.workerId !== undefined) return 'running';
  if (step.sequenceGate !== undefined || step.gate !== undefined) return 'pending';
  return step.runAt === undefined ? 'available' : 'scheduled';
}

const STEP_COLUMNS: Columns<NewStep> = {
  ...KEY_COLUMNS,
  node_id: ['text', (step) => step.nodeId],
  kind: ['text', (step) => step.kind],
  queue: ['text', (step) => step.queue],
  priority: ['int', (step) => step.priority],
  state: ['text', initialState],
  worker_id: ['bigint', (step) => step.workerId],
  run_at: ['time', (step) => step.runAt],
  deadline_at: ['time', (step) => step.deadlineAt],
  gate: ['text', (step) => step.gate],
  sequence_gate: ['text', (step) => step.sequenceGate],
  context: ['jsonb', (step) => step.context],
  overrides: ['jsonb', (step) => jsonOrNull(step.overrides)],
  ...inputColumns((step) => step.input),
};

const insertSteps: Writer<NewStep> = (steps, owner, allowed) => {
  const revives = steps.some((step) => step.revive);
  const columns: Columns<NewStep> = { ...owner, ...STEP_COLUMNS };
  if (revives) columns['revive'] = ['text', (step) => step.revive];
  const resumes = raw(`v.revive = 'resume' AND old.lease_generation > 0`);
  const carried = revives
    ? sql`coalesce(old.lease_generation, 0), old.errors, CASE WHEN ${resumes} THEN old.input ELSE v.input END`
    : raw('(v.worker_id IS NOT NULL)::int, NULL::jsonb, v.input');
  const old = revives
    ? sql`LEFT JOIN LATERAL (SELECT * FROM ${FINISHED_STEPS} s WHERE ${SAME_KEY} LIMIT 1) old ON true`
    : EMPTY;
  const given = sql`(SELECT * FROM (${rows(steps, columns)}) v WHERE ${allowed})`;
  const hasLarge = steps.some((step) => isLarge(step.input));
  // A step that resumes keeps the input that `ctx.again` last gave it.
  const fresh = revives
    ? sql`(SELECT v.* FROM given_steps v ${old} WHERE (${resumes}) IS NOT TRUE) fresh`
    : raw('given_steps');
  const selected = sql`SELECT v.run_id, v.node, v.item, ${routeOf('v')} AS route, ${NEXT_POSITION} AS position, ${NOW},
      coalesce(v.run_at, ${NOW}), v.priority, v.sequence_gate IS NOT NULL, v.state, v.kind, v.queue, v.worker_id,
      v.worker_id, CASE WHEN v.worker_id IS NOT NULL THEN ${NOW} END, v.deadline_at, v.node_id, v.gate, v.sequence_gate,
      v.context, v.overrides, ${carried}
    FROM ${hasLarge ? raw('given_steps') : given} v ${old}`;
  return sql`${hasLarge ? sql`given_steps AS ${given}, ${storeLargeInputs(fresh)},` : EMPTY} new_steps AS (
    INSERT INTO ${LIVE_STEPS} (run_id, node, item, route, position, created_at, run_at, priority, blocked, state, kind,
      queue, worker_id, listed_worker_id, started_at, deadline_at, node_id, gate, sequence_gate, context, overrides,
      lease_generation, errors, input)
    ${isMixed(steps) ? sql`SELECT * FROM (${selected}) s ORDER BY priority, route, position` : selected}
    ${steps.some((step) => step.workerId !== undefined) ? raw('RETURNING ctid, position, worker_id IS NOT NULL AS leased') : EMPTY}
  )`;
};

/** A claim reads one stream at a time, and is cheaper for each step that shares a page with the next. */
function isMixed(steps: readonly NewStep[]): boolean {
  const { kind, queue, priority } = steps[0]!;
  return (
    steps.length > STEPS_A_PAGE &&
    steps.some((step) => step.kind !== kind || step.queue !== queue || step.priority !== priority)
  );
}

// After a retry a node may still have the row of its earlier try, whose errors and child stay on record.
const insertRecords: Writer<NodeRecord> = (records, owner, allowed) => sql`new_records AS (
  INSERT INTO ${FINISHED_STEPS} AS s (run_id, node, item, finished_at, state, kind, node_id, reason, child_run_id,
    child_workflow, child_needs_result, output, errors)
  SELECT run_id, node, item, ${NOW}, state, kind, node_id, reason, child_run_id,
    child_workflow, child_needs_result, output, ${withError(raw('NULL::jsonb'), raw('error'), raw('1'))}
  FROM (${rows<NodeRecord>(records, {
    ...owner,
    ...KEY_COLUMNS,
    state: ['text', (record) => record.state],
    kind: ['text', (record) => record.kind],
    node_id: ['text', (record) => record.nodeId],
    reason: ['text', (record) => record.reason],
    child_run_id: ['uuid', (record) => record.child?.runId],
    child_workflow: ['text', (record) => record.child?.workflow],
    child_needs_result: ['boolean', (record) => record.child?.needsResult],
    output: ['payload', (record) => record.output],
    error: ['jsonb', (record) => jsonOrNull(record.error)],
  })}) v WHERE ${allowed}
  ON CONFLICT (run_id, node, item) DO UPDATE SET finished_at = excluded.finished_at, state = excluded.state,
    reason = excluded.reason, output = excluded.output, child_run_id = coalesce(excluded.child_run_id, s.child_run_id),
    errors = coalesce(s.errors || excluded.errors, excluded.errors, s.errors)
)`;

const insertChunks: Writer<Chunk> = (chunks, owner, allowed) => sql`new_chunks AS (
  INSERT INTO ${CHUNKS} (run_id, node, index, content)
  SELECT run_id, node, index, content FROM (${rows<Chunk>(chunks, {
    ...owner,
    run_id: ['uuid', (chunk) => chunk.runId],
    node: ['int', (chunk) => chunk.node],
    index: ['int', (chunk) => chunk.index],
    content: ['payload', (chunk) => chunk.content],
  })}) v WHERE ${allowed}
)`;

const insertMessages: Writer<Message> = (messages, owner, allowed) => sql`new_messages AS (
  INSERT INTO ${INBOX} (run_id, event)
  SELECT run_id, event FROM (${rows<Message>(messages, {
    ...owner,
    run_id: ['uuid', (message) => message.runId],
    event: ['json', (message) => JSON.stringify(message.event)],
  })}) v WHERE ${allowed}
)`;

const deleteHistory: Writer<StepKey> = (keys, owner, allowed) => sql`forgotten AS (
  DELETE FROM ${FINISHED_STEPS} s USING ${located(keys, { ...owner, ...KEY_COLUMNS }, FINISHED_STEPS)}
  WHERE s.ctid = v.tid AND ${allowed}
)`;

interface SequenceEntry {
  readonly runId: string;
  readonly gate: string;
}

/** A workflow run that waits for its turn has started no child, so it is the only run of its changes. */
function entriesIn({ runs }: Changes): SequenceEntry[] | undefined {
  const gate = runs?.[0]?.sequenceGate;
  return gate === undefined ? undefined : [{ gate, runId: runs![0]!.run.id }];
}

const insertEntries: Writer<SequenceEntry> = (entries, owner, allowed) => sql`new_entries AS (
  INSERT INTO ${SEQUENCE_ENTRIES} (run_id, position, gate)
  SELECT run_id, ${NEXT_POSITION}, gate FROM (${rows<SequenceEntry>(entries, {
    ...owner,
    run_id: ['uuid', ({ runId }) => runId],
    gate: ['text', ({ gate }) => gate],
  })}) v WHERE ${allowed}
)`;

/** A producer never decides whether a gated row may run: it asks for the gate to be examined. */
export function gatesIn({ steps, runs }: Changes): string[] | undefined {
  let gates: Set<string> | undefined;
  for (const step of steps ?? NONE) {
    const gate = step.sequenceGate ?? step.gate;
    if (gate !== undefined) (gates ??= new Set()).add(gate);
  }
  for (const { sequenceGate } of runs ?? NONE)
    if (sequenceGate !== undefined) (gates ??= new Set()).add(sequenceGate);
  return gates && [...gates];
}

const insertGateChecks: Writer<string> = (gates, owner, allowed) => sql`new_gate_checks AS (
  ${askToExamine(sql`SELECT gate FROM (${rows<string>(gates, { ...owner, gate: ['text', (gate) => gate] })}) v WHERE ${allowed}`)}
)`;
