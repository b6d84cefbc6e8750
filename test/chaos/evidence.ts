import type pg from 'pg';
import { readJournals, type Entry } from './journal.js';

export interface RunRow {
  id: string;
  name: string;
  state: string;
  parent: string | null;
  input: any;
}

export interface StepRow {
  runId: string;
  nodeId: string | null;
  item: number | null;
  kind: string;
  state: string;
  leases: number;
  reclaims: number;
  startedAt: number | null;
  input: any;
  output: any;
}

/** All that the checker knows. None of it comes through the engine's code. */
export interface Evidence {
  entries: Entry[];
  runs: RunRow[];
  steps: StepRow[];
  ledger: { runId: string; kind: string }[];
  /** The bank's total, each time that it was read. */
  totals: number[];
  /** Rows, by table, that should have gone when their runs ended. */
  leftovers: Record<string, number>;
}

/** The balances, plus what the engine's tables say is between a debit and its credit or refund, in one snapshot. */
export const BANK_TOTAL = `
  SELECT (SELECT sum(balance) FROM accounts) + coalesce(sum((r.input ->> 'amount')::integer * (
    SELECT coalesce(sum(CASE kind WHEN 'debit' THEN 1 ELSE -1 END), 0)
    FROM cyclone_steps WHERE run_id = r.id AND state = 'completed')), 0)
  FROM cyclone_runs r WHERE workflow = 'transfer' AND state IN ('running', 'paused', 'compensating')`;

export const WORKING_TABLES = ['cyclone_live_steps', 'cyclone_inbox', 'cyclone_sequence_entries'];

export async function gatherEvidence(pool: pg.Pool, journals: string, totals: number[]): Promise<Evidence> {
  const rows = async (query: string) => (await pool.query(query)).rows;
  const leftovers: Evidence['leftovers'] = {};
  for (const table of WORKING_TABLES)
    leftovers[table] = (await rows(`SELECT count(*)::integer FROM ${table}`))[0].count;
  return {
    runs: await rows('SELECT id, name, state, parent_run_id AS parent, input FROM cyclone_runs'),
    steps: await rows(`
      SELECT run_id AS "runId", node_id AS "nodeId", item, kind, state, lease_generation::integer AS leases,
        reclaims, extract(epoch FROM started_at)::float8 * 1000 AS "startedAt", output,
        CASE WHEN node_id IS NOT NULL THEN input END AS input
      FROM cyclone_steps WHERE kind IS NOT NULL AND (item IS NOT NULL OR node_id IS DISTINCT FROM 'pick')`),
    ledger: await rows('SELECT run_id AS "runId", kind FROM ledger'),
    entries: await readJournals(journals),
    totals,
    leftovers,
  };
}
