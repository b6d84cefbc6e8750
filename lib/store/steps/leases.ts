import type { Lease } from '../../run/outcome.js';
import type { Json } from '../../values/payload.js';
import type { Session } from '../connection/session.js';
import { FENCE, leaseColumns, located } from '../fragments.js';
import { raw, sql, toPayload } from '../sql.js';
import { STEP_INPUT } from '../step-inputs.js';
import { LIVE_STEPS } from '../tables.js';

/** What it takes to write a step's outcome and to say whose it is. */
export interface LeasedStep extends Lease {
  readonly nodeId: string | null;
  readonly kind: string;
  readonly queue: string;
  /** Attempts used before this one. */
  readonly attempts: number;
  /** Where the claim left its row, which saves a lookup. If the row has moved, the fence refuses the write. */
  readonly address?: string;
}

export const LEASED_STEP_COLUMNS = raw(`s.run_id AS "runId", s.node, s.item, s.worker_id AS "workerId",
  s.lease_generation AS generation, s.node_id AS "nodeId", s.kind, s.queue, s.attempts`);

/** `pause` and `cancel` are leases that stand, on steps whose run has asked for that. */
export type LeaseStatus = 'held' | 'pause' | 'cancel' | 'gone';

const LEASE_COLUMNS = leaseColumns<Lease>((lease) => lease);

export async function inspectLeases(session: Session, leases: readonly Lease[]): Promise<LeaseStatus[]> {
  const standing = await session.query<{ ordinal: number; halt: LeaseStatus | null }>(
    sql`SELECT v.ordinal, s.halt FROM ${located(leases, LEASE_COLUMNS)} JOIN ${LIVE_STEPS} s ON ${FENCE}`,
  );
  const statuses = leases.map((): LeaseStatus => 'gone');
  for (const { ordinal, halt } of standing) statuses[ordinal - 1] = halt ?? 'held';
  return statuses;
}

export function leasesOf(session: Session, workerId: number): Promise<LeasedStep[]> {
  return session.query(
    sql`SELECT ${LEASED_STEP_COLUMNS} FROM ${LIVE_STEPS} s WHERE s.worker_id = ${workerId}`,
  );
}

/** Undefined when the lease no longer stands. */
export async function readInput(session: Session, lease: Lease): Promise<Json | undefined> {
  const [row] = await session.query<{ input: string | null }>(
    sql`SELECT ${STEP_INPUT} AS input FROM ${located([lease], LEASE_COLUMNS)} JOIN ${LIVE_STEPS} s ON ${FENCE}`,
  );
  return row && toPayload(row.input);
}

export async function writeProgress(
  session: Session,
  reports: readonly (readonly [Lease, Json])[],
): Promise<void> {
  await session.query(sql`
    UPDATE ${LIVE_STEPS} s SET progress = v.progress
    FROM ${located(reports, { ...leaseColumns(([lease]) => lease), progress: ['payload', ([, value]) => value] })}
    WHERE ${FENCE}`);
}
