import type { Lease } from '../../run/outcome.js';
import type { Json } from '../../values/payload.js';
import type { Address } from '../addresses.js';
import type { Session } from '../connection/session.js';
import { FENCE, LEASE_COLUMNS, leaseColumns, located } from '../fragments.js';
import { raw, sql, toPayload, type Sql } from '../sql.js';
import { STEP_INPUT } from '../step-inputs.js';
import { LEASES_AT_HEADS, LIVE_STEPS } from '../tables.js';

/** What it takes to write a step's outcome and to say whose it is. */
export interface LeasedStep extends Lease {
  /** A limit or sequence at which others may wait for its end. Null if it has none, and undefined if that is not known. */
  readonly gate?: string | null;
  readonly nodeId: string | null;
  readonly kind: string;
  readonly queue: string;
  /** Attempts used before this one. */
  readonly attempts: number;
  /** Where its row was last seen. If the row has moved, the fence refuses its verdict. */
  address: Address;
}

export const LEASED_STEP_COLUMNS = raw(`s.run_id AS "runId", s.node, s.item, s.worker_id AS "workerId",
  s.lease_generation AS generation, s.node_id AS "nodeId", s.kind, s.queue, s.attempts, s.ctid AS address`);

export interface StandingLease {
  /** What its run has asked of the step. */
  readonly halt: 'pause' | 'cancel' | null;
  readonly address: Address;
  readonly inPlace: boolean;
}

/** Undefined for each lease that no longer stands. */
export async function inspectLeases(
  session: Session,
  leases: readonly Lease[],
): Promise<(StandingLease | undefined)[]> {
  const found = await session.query<StandingLease & { ordinal: number }>(sql`
    SELECT v.ordinal, s.halt, s.ctid AS address, s.listed_worker_id IS NULL AS "inPlace"
    FROM ${located(leases, LEASE_COLUMNS)} JOIN ${LIVE_STEPS} s ON ${FENCE}`);
  const standing = leases.map((): StandingLease | undefined => undefined);
  for (const lease of found) standing[lease.ordinal - 1] = lease;
  return standing;
}

export function leasesOf(session: Session, workerId: number): Promise<LeasedStep[]> {
  return session.query(sql`
    SELECT ${LEASED_STEP_COLUMNS} FROM ${LIVE_STEPS} s WHERE s.listed_worker_id = ${workerId}
    UNION ALL
    SELECT ${LEASED_STEP_COLUMNS} FROM ${LIVE_STEPS} s
    WHERE s.ctid = ANY (ARRAY(SELECT tid FROM ${LEASES_AT_HEADS} WHERE worker_id = ${workerId}))`);
}

/** Undefined when the lease no longer stands. */
export async function readInput(session: Session, lease: Lease): Promise<Json | undefined> {
  const [row] = await session.query<{ input: string | null }>(
    sql`SELECT ${STEP_INPUT} AS input FROM ${located([lease], LEASE_COLUMNS)} JOIN ${LIVE_STEPS} s ON ${FENCE}`,
  );
  return row && toPayload(row.input);
}

/** Runs an UPDATE of steps `s` by their located leases `v`, and notes the addresses to which it has moved them. */
export async function updateLeased(
  session: Session,
  steps: readonly LeasedStep[],
  update: Sql,
): Promise<void> {
  const moved = await session.query<{ ordinal: number; address: Address }>(
    sql`${update} RETURNING v.ordinal, s.ctid AS address`,
  );
  for (const { ordinal, address } of moved) steps[ordinal - 1]!.address = address;
}

export function writeProgress(
  session: Session,
  reports: readonly (readonly [LeasedStep, Json])[],
): Promise<void> {
  return updateLeased(
    session,
    reports.map(([step]) => step),
    sql`
    UPDATE ${LIVE_STEPS} s SET progress = v.progress
    FROM ${located(reports, { ...leaseColumns(([lease]) => lease), progress: ['payload', ([, value]) => value] })}
    WHERE ${FENCE}`,
  );
}
