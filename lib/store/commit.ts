import type { Changes } from '../run/changes.js';
import type { Verdict } from '../run/outcome.js';
import { isFinal, type Run } from '../run/run.js';
import { toAddress, type Address } from './addresses.js';
import { askToExamine } from './admission/gate-checks.js';
import {
  BEQUEST_COLUMNS,
  leaseHeirs,
  toHeir,
  type Bequest,
  type Heir,
  type HeirAsJson,
} from './admission/heirs.js';
import { arrayOf } from './arrays.js';
import type { Session } from './connection/session.js';
import { refuseIfLacking, workersLacking } from './fleet/features.js';
import { SNAPSHOT_IS_CURRENT } from './fleet/retirement.js';
import {
  ARCHIVE,
  ARCHIVED_COLUMNS,
  checkGates,
  fenceAt,
  fenceOf,
  leaseColumns,
  reportEnded,
} from './fragments.js';
import { insertChanges, runColumns } from './insert-changes.js';
import { Addressed, rows, type Columns } from './rows.js';
import { jsonOrNull, list, millis, raw, sql, type Sql } from './sql.js';
import type { Lessee } from './steps/claim-steps.js';
import type { LeasedStep } from './steps/leases.js';
import { LIVE_STEPS, NOW, RAISE_LEASE_GONE, RETIRED_KINDS, RUNS } from './tables.js';

export interface EndedStep {
  readonly step: LeasedStep;
  readonly outcome: Verdict;
  /** Set if it leaves its place to an heir. */
  readonly bequest?: Bequest;
}

/** A run's next state, worked out from the revision before it, and the rows that go with that. */
interface RunUpdate {
  readonly run: Run;
  readonly changes: Changes;
}

export interface Commit {
  /** New work, written unless one of `kinds` is retired, or a live worker lacks a feature of it, which throws. */
  readonly created?: readonly Changes[];
  readonly kinds?: readonly string[];
  readonly ended?: readonly EndedStep[];
  /** Finds the one step of `ended` wherever its row has moved, and fails the statement if the fence refuses it. */
  readonly insist?: boolean;
  /** Who takes the heirs of `ended`. */
  readonly lessee?: Lessee;
  readonly updates?: readonly RunUpdate[];
  /** Asks for the id of the surrounding transaction. */
  readonly identify?: boolean;
}

export interface Committed {
  readonly now: number;
  /** Those of `ended` that did not pass the fence. */
  readonly refused: readonly EndedStep[];
  /** Of the new steps that were written already leased, in order. */
  readonly addresses: readonly Address[];
  readonly heirs: readonly Heir[];
  /** Indexes into `updates` that were not applied. */
  readonly lost: readonly number[];
  readonly retired: readonly string[];
  /** Whether a sequence or a limit now has to be examined. */
  readonly gated: boolean;
  readonly transactionId?: string;
}

interface ResultRow extends Partial<Omit<Committed, 'refused' | 'addresses' | 'heirs'>> {
  readonly heirs?: readonly HeirAsJson[];
  readonly refused?: readonly number[];
  readonly addresses?: readonly string[];
  readonly lacking?: string;
}

/**
 * The one write of the engine, in one statement, so that it holds no lock while Node is thinking.
 *
 * An update is applied only if its run is unlocked and unchanged, and every step that it counted on passed
 * the fence. A workflow step's outcome is committed regardless: where no update took it in, it goes to the
 * run's inbox. So this never waits for a run, and never loses an outcome to a race.
 */
export async function commit(session: Session, request: Commit): Promise<Committed> {
  const { created = [], kinds = [], updates = [], lessee, insist, identify } = request;
  const addressed = request.ended && new Addressed(request.ended, ({ step }) => step.address);
  const ended = addressed?.items ?? [];
  const parts: Sql[] = [];
  const results = [sql`${millis(NOW)} AS now`];
  const gated: Sql[] = [];
  let allowed = raw('true');

  const ordinals = new Map(updates.map(({ run }, index) => [run.id, index + 1]));
  const owners = updates.length === 0 ? [] : ended.map(({ step }) => ordinals.get(step.runId) ?? 0);
  if (ended.length > 0) {
    parts.push(
      moveToHistory(
        addressed!,
        insist ? fenceOf(ended[0]!.step) : fenceAt(addressed!, LEASE_COLUMNS),
        owners,
        lessee && BEQUEST_COLUMNS,
      ),
      ARCHIVE,
      missing('refused', 'moved', ended.length),
    );
    results.push(insist ? sql`(SELECT ${RAISE_LEASE_GONE} FROM refused) AS refused` : indexesIn('refused'));
    if (lessee) {
      parts.push(leaseHeirs(raw('moved'), lessee));
      results.push(raw('(SELECT json_agg(heirs) FROM heirs) AS heirs'));
    }
    if (ended.some(({ step }) => step.gate !== null)) {
      parts.push(checkGates(raw('moved'), lessee && raw('heirs')));
      gated.push(raw('EXISTS (SELECT FROM checked)'));
    }
  }
  if (updates.length > 0) {
    const unspoilt =
      ended.length === 0
        ? allowed
        : sql`v.ordinal <> ALL (ARRAY(SELECT (${arrayOf(owners)}::int[])[ordinal] FROM refused))`;
    parts.push(updateRuns(updates, unspoilt), missing('lost', 'won', updates.length));
    results.push(indexesIn('lost'));
    if (updates.some(({ run }) => isFinal(run.state))) {
      parts.push(PASS_TURNS);
      gated.push(raw('EXISTS (SELECT FROM turn_passed)'));
    }
    allowed = raw('v.owner <> ALL (ARRAY(SELECT ordinal FROM lost))');
  }
  if (ended.some(({ step }) => step.nodeId !== null)) {
    parts.push(
      reportEnded(
        updates.length === 0 ? allowed : raw('(owner = 0 OR owner = ANY (ARRAY(SELECT ordinal FROM lost)))'),
      ),
    );
  }
  if (kinds.length > 0 || created.length > 0) {
    parts.push(sql`retired AS (SELECT kind FROM ${RETIRED_KINDS} WHERE kind = ANY (${kinds}::text[]))`);
    results.push(raw('(SELECT json_agg(kind) FROM retired) AS retired'));
    allowed = sql`${allowed} AND NOT EXISTS (SELECT FROM retired)`;
  }
  const features = featuresOf(created);
  if (features.length > 0) {
    parts.push(sql`fleet AS (SELECT ${workersLacking(features)} AS lacking)`);
    results.push(raw('(SELECT lacking FROM fleet)'));
    allowed = sql`${allowed} AND (SELECT lacking FROM fleet) IS NULL`;
  }
  const updated = updates.map(({ changes }) => changes);
  parts.push(...insertChanges(created, updated, allowed));
  if (created.some(hasLeasedStep) || updated.some(hasLeasedStep)) {
    results.push(raw('(SELECT json_agg(ctid ORDER BY position) FROM new_steps WHERE leased) AS addresses'));
  }
  if (gated.length > 0) results.push(sql`${list(gated, ' OR ')} AS gated`);
  if (identify) results.push(raw('pg_current_xact_id()::text AS "transactionId"'), SNAPSHOT_IS_CURRENT);

  const [row] = await session.query<ResultRow>(sql`WITH ${list(parts)} SELECT ${list(results)}`);
  refuseIfLacking(row!.lacking);
  return {
    now: row!.now!,
    refused: row!.refused?.map((index) => ended[index]!) ?? [],
    addresses: row!.addresses?.map(toAddress) ?? [],
    heirs: row!.heirs?.map(toHeir) ?? [],
    lost: row!.lost ?? [],
    retired: row!.retired ?? [],
    gated: row!.gated ?? false,
    transactionId: row!.transactionId,
  };
}

export function featuresOf(created: readonly Changes[]): string[] {
  const features = new Set<string>();
  for (const { runs } of created) {
    if (runs) for (const { graph } of runs) for (const feature of graph.features) features.add(feature);
  }
  return [...features];
}

function hasLeasedStep({ steps }: Changes): boolean {
  return steps?.some(({ workerId }) => workerId !== undefined) ?? false;
}

const LEASE_COLUMNS = leaseColumns<EndedStep>(({ step }) => step);

function moveToHistory(
  ended: Addressed<EndedStep>,
  fence: Sql,
  owners: readonly number[],
  more?: Columns<EndedStep>,
): Sql {
  return sql`deleted AS (
    DELETE FROM ${LIVE_STEPS} s WHERE ${fence}
    RETURNING ${ARCHIVED_COLUMNS}, ${ended.ordinal} AS ordinal
  ), moved AS NOT MATERIALIZED (
    SELECT *, ${ended.cells(
      {
        ...more,
        owner: ['int', (_, index) => owners[index] ?? 0],
        state: ['text', ({ outcome }) => outcome.state],
        attempted: ['boolean', ({ outcome }) => outcome.attempted],
        output: ['payload', ({ outcome }) => outcome.output],
        error: ['jsonb', ({ outcome }) => jsonOrNull(outcome.error)],
        reason: ['text', ({ outcome }) => outcome.reason],
      },
      raw('ordinal'),
    )} FROM deleted
  )`;
}

const RUN_COLUMNS = runColumns<RunUpdate>(({ run }) => run);

function updateRuns(updates: readonly RunUpdate[], unspoilt: Sql): Sql {
  return sql`won AS (
    UPDATE ${RUNS} r SET revision = v.revision, state = v.state, marks = v.marks, undo_marks = v.undo_marks,
      progress = v.progress, wake_at = v.wake_at, finished_at = CASE WHEN v.finished THEN coalesce(r.finished_at, ${NOW}) END,
      paused_at = CASE WHEN v.state = 'paused' THEN coalesce(r.paused_at, ${NOW}) END
    FROM (
      SELECT v.*, (
        SELECT ctid FROM ${RUNS} r WHERE r.id = v.id AND r.revision = v.revision - 1 FOR NO KEY UPDATE SKIP LOCKED
      ) AS tid
      FROM (${rows(updates, RUN_COLUMNS)}) v WHERE ${unspoilt} OFFSET 0
    ) v
    WHERE r.ctid = v.tid
    RETURNING v.ordinal, CASE WHEN v.finished THEN r.sequence_gate END AS gate
  )`;
}

const PASS_TURNS = sql`turn_passed AS (
  ${askToExamine(raw('SELECT gate FROM won WHERE gate IS NOT NULL'))} RETURNING 1
)`;

/** A CTE of the ordinals up to `count` that `source` lacks. The count spares the search when none is missing. */
function missing(name: string, source: string, count: number): Sql {
  if (count === 1) return raw(`${name} AS (SELECT 1 AS ordinal WHERE NOT EXISTS (SELECT FROM ${source}))`);
  return sql`${raw(name)} AS MATERIALIZED (
    SELECT ordinal FROM generate_series(1, ${count}::int) ordinal
    WHERE (SELECT count(*) FROM ${raw(source)}) < ${count}::int AND ordinal NOT IN (SELECT ordinal FROM ${raw(source)})
  )`;
}

function indexesIn(name: string): Sql {
  return raw(`(SELECT json_agg(ordinal - 1) FROM ${name}) AS ${name}`);
}
