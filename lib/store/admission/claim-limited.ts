import type { Address } from '../addresses.js';
import type { Session } from '../connection/session.js';
import { Addressed, rows } from '../rows.js';
import { EMPTY, raw, span, sql, type Sql } from '../sql.js';
import {
  leaseTo,
  pickSteps,
  runClaim,
  type Ask,
  type ClaimedRow,
  type Lessee,
} from '../steps/claim-steps.js';
import { LIVE_STEPS, NOW, RATE_STARTS } from '../tables.js';
import { budgetGate, latestStarts } from './budgets.js';
import { askToExamine, lockGates, lockSpaceOf } from './gate-checks.js';

/** How a kind's steps are sorted into the gates of one budget. */
export interface GateRule {
  readonly prefix: string;
  /** A dotted path in the input. */
  readonly key?: string;
}

export interface LimitedAsk extends Ask {
  readonly concurrency?: GateRule;
  readonly rateLimit?: GateRule;
}

/** An available step that this transaction has locked, along with its budgets. */
export interface Candidate {
  /** The ordinal of its ask, from 1. */
  readonly ask: number;
  readonly tid: Address;
  readonly runId: string;
  readonly priority: number;
  readonly position: number;
  /** Where it last waited. */
  readonly gate: string | null;
  readonly concurrency: string | null;
  readonly rateLimit: string | null;
}

export interface Starts {
  readonly gate: string;
  readonly count: number;
  /** How many milliseconds they count against the limit. */
  readonly per: number;
}

export interface Admission {
  readonly leased: readonly Candidate[];
  readonly parked: readonly { readonly step: Candidate; readonly gate: string }[];
  readonly starts: readonly Starts[];
  /** Gates to examine afterwards. */
  readonly checks: readonly string[];
}

const SPENDING = lockSpaceOf('cyclone_rate_starts');

/** What the budgets have in use must be read in a later statement, whose snapshot is newer than the locks. */
export function lockCandidates(session: Session, asks: readonly LimitedAsk[]): Promise<Candidate[]> {
  const rule = (pick: (ask: LimitedAsk) => string | undefined): Sql =>
    sql`(${asks.map((ask) => pick(ask) ?? null)}::text[])[s.ask]`;
  const gateUnder = (budget: 'concurrency' | 'rateLimit'): Sql =>
    asks.some((ask) => ask[budget])
      ? budgetGate(
          rule((ask) => ask[budget]?.prefix),
          rule((ask) => ask[budget]?.key),
        )
      : raw('NULL::text');
  return session.query(sql`
    WITH ${pickSteps(asks, raw(', run_id, node, item, priority, position, gate, input'))}, candidates AS MATERIALIZED (
      SELECT s.ask, s.tid, s.run_id AS "runId", s.priority, s.position, s.gate,
        ${gateUnder('concurrency')} AS concurrency, ${gateUnder('rateLimit')} AS "rateLimit"
      FROM picked s
    )
    SELECT * FROM candidates
    WHERE (${lockGates(SPENDING, raw('SELECT unnest(ARRAY[concurrency, "rateLimit"]) AS gate FROM candidates'))}) >= 0
    ORDER BY ask, priority, position`);
}

/** Its leases are always listed, since a budget counts only the steps whose state is `running`. */
export function writeAdmission(
  session: Session,
  lessee: Lessee,
  asks: readonly Ask[],
  { leased, parked, starts, checks }: Admission,
): Promise<ClaimedRow[][]> {
  const toPark = new Addressed(parked, ({ step }) => step.tid);
  const toLease = new Addressed(leased, ({ tid }) => tid);
  const parking = sql`parked AS (
    UPDATE ${LIVE_STEPS} s SET state = 'pending', gate = ${toPark.cell(['text', ({ gate }) => gate])}, concurrency_gate = NULL
    WHERE ${toPark.rows}
  ),`;
  // Expiry never goes backwards, so that the order of the window is the order of its totals.
  const counting = sql`counted AS (
    INSERT INTO ${RATE_STARTS} (expires_at, total, starts, gate)
    SELECT greatest(${NOW} + ${span(raw('v.per'))}, latest.expires_at), coalesce(latest.total, 0) + v.starts, v.starts, v.gate
    FROM (${rows(starts, {
      gate: ['text', ({ gate }) => gate],
      starts: ['int', ({ count }) => count],
      per: ['bigint', ({ per }) => Math.ceil(per)],
    })}) v LEFT JOIN LATERAL (${latestStarts(raw('v.gate'))}) latest ON true
  ),`;
  return runClaim(
    session,
    lessee,
    asks,
    sql`
    WITH ${parked.length > 0 ? parking : EMPTY} ${starts.length > 0 ? counting : EMPTY} checked AS (
      ${askToExamine(sql`SELECT unnest(${checks}::text[]) AS gate`)}
    )
    UPDATE ${LIVE_STEPS} s SET ${leaseTo({ ...lessee, quick: false })}, gate = NULL,
      concurrency_gate = ${toLease.cell(['text', ({ concurrency }) => concurrency])}
    WHERE ${toLease.rows}`,
  );
}
