import type { Progress } from '../../run/run.js';
import type { Json } from '../../values/payload.js';
import type { Session } from '../connection/session.js';
import { inline } from '../fragments.js';
import { arrayOf } from '../arrays.js';
import { EMPTY, list, raw, sql } from '../sql.js';
import { FINISHED_STEPS, LIVE_STEPS, RUNS } from '../tables.js';
import { runHeader, type RunHeader } from './run-header.js';
import { childRow, finishedRow, liveRow, type StepRow } from './step-rows.js';

/** Not `signals`, which holds payloads. */
const SHOWN = ['startAt', 'blocked', 'deadlineAt', 'timers', 'fanOuts', 'undoing', 'compensation'] as const;

export interface NodeRows {
  readonly node: number;
  /** The node's step or, for a fan-out, its first open item. */
  readonly live: StepRow | null;
  readonly finished: StepRow | null;
  readonly runningItems: number | null;
}

/** All that is needed to describe a run. Marks are null for a plain job. */
export interface RunSnapshot extends RunHeader {
  readonly marks: string | null;
  readonly undoMarks: string | null;
  readonly progress: { readonly [Field in (typeof SHOWN)[number]]: NonNullable<Progress[Field]> | null };
  readonly input?: Json | null;
  /** Null for a graph with no node. */
  readonly nodes: readonly NodeRows[] | null;
  /** The unfinished children of its child nodes. */
  readonly children: readonly StepRow[];
}

/** One statement, so one snapshot. It probes node by node, so a fan-out's finished items cost nothing. */
export function readSnapshots(
  session: Session,
  ids: readonly string[],
  payloads: boolean,
): Promise<RunSnapshot[]> {
  const ofNode = raw('s.run_id = h.id AND s.node = n.node');
  return session.query(sql`
    SELECT h.*, r.marks, r.undo_marks AS "undoMarks",
      json_build_object(${list(SHOWN.map((field) => raw(`'${field}', r.progress -> '${field}'`)))}) AS progress,
      (
        SELECT json_agg(json_build_object(
          'node', n.node,
          'live', live.row,
          'finished', (SELECT ${finishedRow(payloads)} FROM ${FINISHED_STEPS} s WHERE ${ofNode} AND s.item = -1),
          'runningItems', CASE WHEN live.item >= 0 THEN (
            SELECT count(*) FROM ${LIVE_STEPS} s WHERE ${ofNode} AND s.worker_id IS NOT NULL) END
        ) ORDER BY n.node)
        FROM generate_series(-coalesce(length(r.undo_marks), 0), coalesce(length(r.marks), 1) - 1) n (node)
        LEFT JOIN LATERAL (
          SELECT s.item, ${liveRow(payloads)} AS row FROM ${LIVE_STEPS} s WHERE ${ofNode} ORDER BY s.item LIMIT 1
        ) live ON true
      ) AS nodes,
      (
        SELECT coalesce(json_agg(${childRow(payloads)} ORDER BY c.parent_node), '[]') FROM ${RUNS} c
        WHERE c.parent_run_id = r.id AND c.finished_at IS NULL AND c.parent_item = -1
      ) AS children
      ${payloads ? sql`, ${inline(raw('r.input'))} AS input` : EMPTY}
    FROM unnest(${arrayOf(ids)}::uuid[]) wanted (id)
    CROSS JOIN LATERAL (${runHeader(raw('wanted.id'))} LIMIT 1) h
    LEFT JOIN LATERAL (SELECT * FROM ${RUNS} r WHERE r.id = h.id LIMIT 1) r ON true`);
}
