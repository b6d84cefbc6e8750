import type { StepState } from '../../run/run.js';
import type { Json } from '../../values/payload.js';
import type { StoredError } from '../../values/stored-error.js';
import { inline, serves } from '../fragments.js';
import { EMPTY, millis, raw, sql, type Sql } from '../sql.js';
import { INLINE_STEP_INPUT } from '../step-inputs.js';
import { LIVE_STATE } from '../steps/in-place.js';
import { LIVE_WORKERS, PAUSED_QUEUES, RUNS } from '../tables.js';

/** A live step, a history row or an unfinished child. Each has only the fields that apply to it. */
export interface StepRow {
  readonly node: number;
  readonly item: number;
  readonly state: StepState;
  readonly kind?: string | null;
  readonly queue?: string | null;
  readonly priority?: number | null;
  readonly attempt?: number;
  readonly reclaims?: number;
  readonly errors?: readonly (StoredError & { readonly attempt: number; readonly at: number })[] | null;
  readonly reason?: string | null;
  readonly childRunId?: string | null;
  readonly createdAt: number | null;
  readonly startedAt?: number | null;
  readonly finishedAt?: number;
  readonly runAt?: number;
  readonly deadlineAt?: number | null;
  readonly blocked?: boolean;
  readonly queuePaused?: boolean;
  /** Whether a live worker takes its kind from its queue. */
  readonly served?: boolean;
  /** These three are empty when large. */
  readonly progress?: Json | null;
  readonly input?: Json | null;
  readonly output?: Json | null;
}

const time = (column: string): Sql => millis(raw(column));

const STEP_FIELDS = sql`'node', s.node, 'item', s.item, 'kind', s.kind, 'queue', s.queue,
  'priority', s.priority, 'reclaims', s.reclaims, 'errors', s.errors, 'startedAt', ${time('s.started_at')}`;

/** The StepRow of a live step `s`. */
export function liveRow(payloads: boolean): Sql {
  return sql`json_build_object(${STEP_FIELDS}, 'state', ${LIVE_STATE},
    'attempt', s.attempts + (s.worker_id IS NOT NULL)::int,
    'createdAt', ${time('s.created_at')}, 'runAt', ${time('s.run_at')}, 'deadlineAt', ${time('s.deadline_at')},
    'blocked', s.blocked, 'progress', ${inline(raw('s.progress'))},
    'queuePaused', EXISTS (SELECT FROM ${PAUSED_QUEUES} p WHERE p.queue = s.queue),
    'served', EXISTS (
      SELECT FROM ${LIVE_WORKERS} w WHERE ${serves('s')})
    ${payloads ? sql`, 'input', ${INLINE_STEP_INPUT}` : EMPTY})`;
}

/** The StepRow of a history row `s`. A child's input and start are on its own run's row. */
export function finishedRow(payloads: boolean): Sql {
  const ofChild = (value: Sql): Sql => sql`(SELECT ${value} FROM ${RUNS} c WHERE c.id = s.child_run_id)`;
  const input = sql`coalesce(${INLINE_STEP_INPUT}, ${ofChild(inline(raw('c.input')))})`;
  return sql`json_build_object(${STEP_FIELDS}, 'state', s.state, 'attempt', s.attempts, 'reason', s.reason,
    'childRunId', s.child_run_id,
    'createdAt', coalesce(${time('s.created_at')}, ${ofChild(time('c.created_at'))}),
    'finishedAt', ${time('s.finished_at')}
    ${payloads ? sql`, 'input', ${input}, 'output', ${inline(raw('s.output'))}` : EMPTY})`;
}

/** The StepRow of an unfinished child run `c`. */
export function childRow(payloads: boolean): Sql {
  return sql`json_build_object('node', c.parent_node, 'item', c.parent_item, 'state', 'waiting_child',
    'childRunId', c.id, 'createdAt', ${time('c.created_at')}
    ${payloads ? sql`, 'input', ${inline(raw('c.input'))}` : EMPTY})`;
}
