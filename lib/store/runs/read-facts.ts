import type { EndedWork, Facts, Need } from '../../run/facts.js';
import { NO_ITEM } from '../../run/run.js';
import { NOTHING, type Json } from '../../values/payload.js';
import type { Session } from '../connection/session.js';
import { inline, INLINE_BYTES } from '../fragments.js';
import { rows } from '../rows.js';
import { raw, sql, toPayload, type Sql } from '../sql.js';
import { STEP_BYTES, STEP_INPUT } from '../step-inputs.js';
import { CHUNKS, FINISHED_STEPS, RUNS } from '../tables.js';

export interface Wanted<N extends Need = Need> {
  readonly runId: string;
  readonly need: N;
  /** Where the answer goes. */
  readonly facts: Facts;
}

type ValueNeed = Extract<Need, { type: 'input' | 'output' | 'chunk' }>;
type EndedNeed = Extract<Need, { type: 'ended' }>;

const ENDED_PAGE = 500;
const ENDED_PAGE_BYTES = 2 ** 20;
const RESULTS_PAGE = 20_000;

/**
 * Loads facts in a few statements. Large ones are read one by one, and only for as many runs as fit in
 * `budget` bytes; the others' needs stay open. Gives the bytes of large values that it read.
 */
export async function readFacts(
  session: Session,
  wanted: readonly Wanted[],
  { budget, maxPayloadBytes }: { readonly budget: number; readonly maxPayloadBytes: number },
): Promise<number> {
  const values = wanted.filter(
    (one): one is Wanted<ValueNeed> => !['ended', 'results'].includes(one.need.type),
  );
  const pages = wanted.filter((one): one is Wanted<EndedNeed> => one.need.type === 'ended');
  await readValues(session, values, inline);
  await readEnded(session, pages, INLINE_BYTES);

  let bytes = 0;
  let current: string | undefined;
  for (const { runId, need, facts } of wanted) {
    if (facts.get(need) !== undefined) continue;
    if (current !== undefined && runId !== current && bytes >= budget) break;
    current = runId;
    const before = facts.bytes;
    if (need.type === 'results')
      facts.set(need, await readResults(session, runId, need.node, maxPayloadBytes));
    else if (need.type === 'ended') await readEnded(session, [{ runId, need, facts }]);
    else await readValues(session, [{ runId, need, facts }], (value) => value);
    bytes += facts.bytes - before;
  }
  return bytes;
}

async function readValues(
  session: Session,
  wanted: readonly Wanted<ValueNeed>[],
  text: (value: Sql) => Sql,
): Promise<void> {
  if (wanted.length === 0) return;
  const found = await session.query<{ ordinal: number; value: string | null }>(sql`
    SELECT v.ordinal, CASE v.type
      WHEN 'input' THEN (SELECT ${text(raw('input'))} FROM ${RUNS} WHERE id = v.run_id)
      WHEN 'output' THEN (
        SELECT ${text(raw('output'))} FROM ${FINISHED_STEPS} WHERE run_id = v.run_id AND node = v.node AND item = -1)
      ELSE (SELECT ${text(raw('content'))} FROM ${CHUNKS} WHERE run_id = v.run_id AND node = v.node AND index = v.index)
    END AS value
    FROM (${rows(wanted, {
      run_id: ['uuid', ({ runId }) => runId],
      type: ['text', ({ need }) => need.type],
      node: ['int', ({ need }) => ('node' in need ? need.node : null)],
      index: ['int', ({ need }) => ('index' in need ? need.index : null)],
    })}) v`);
  for (const { ordinal, value } of found) {
    const { need, facts } = wanted[ordinal - 1]!;
    if (value !== '') facts.set(need, toPayload(value));
  }
}

/** A page whose payloads come to more than `maxBytes` is measured but not read, and its need stays open. */
async function readEnded(
  session: Session,
  wanted: readonly Wanted<EndedNeed>[],
  maxBytes?: number,
): Promise<void> {
  if (wanted.length === 0) return;
  type Row = {
    ordinal: number;
    item: number;
    fits: boolean;
    input: string | null;
    output: string | null;
    childRunId: string | null;
  };
  // A child's input is on its own run's row. A fan-out's summary row has neither a kind nor a child.
  const ofChild = (value: string): Sql => sql`(SELECT ${raw(value)} FROM ${RUNS} WHERE id = s.child_run_id)`;
  const found = await session.query<Row>(sql`
    SELECT v.ordinal, s.item, s.fits, s.child_run_id AS "childRunId",
      CASE WHEN v.completed AND s.fits THEN s.output END AS output,
      CASE WHEN v.completed AND s.fits THEN coalesce(${STEP_INPUT}, ${ofChild('input')}) END AS input
    FROM (${rows(wanted, {
      run_id: ['uuid', ({ runId }) => runId],
      node: ['int', ({ need }) => need.node],
      completed: ['boolean', ({ need }) => need.completed],
      first: ['int', ({ need }) => need.from],
    })}) v
    CROSS JOIN LATERAL (
      SELECT *, (sum(bytes) OVER () > ${maxBytes ?? null}::bigint) IS NOT TRUE AS fits FROM (
        SELECT *, sum(bytes) OVER (ORDER BY item) - bytes AS bytes_before FROM (
          SELECT *, CASE WHEN v.completed THEN ${STEP_BYTES} + coalesce(${ofChild('octet_length(input)')}, 0) ELSE 0 END AS bytes
          FROM ${FINISHED_STEPS} s
          WHERE s.run_id = v.run_id AND s.node = v.node AND s.item >= v.first AND (s.state = 'completed') = v.completed
            AND (s.kind IS NOT NULL OR s.child_run_id IS NOT NULL)
          ORDER BY s.item LIMIT ${ENDED_PAGE}
        ) measured
      ) summed WHERE bytes_before < ${ENDED_PAGE_BYTES}
    ) s
    ORDER BY v.ordinal, s.item`);
  const pages = wanted.map((): EndedWork[] | undefined => []);
  for (const { ordinal, item, fits, input, output, childRunId } of found) {
    if (fits)
      pages[ordinal - 1]!.push({ item, childRunId, input: toPayload(input), output: toPayload(output) });
    else pages[ordinal - 1] = undefined;
  }
  wanted.forEach(({ need, facts }, index) => pages[index] && facts.set(need, pages[index]));
}

/** A fan-out's outputs in item order, with null for each item that did not complete. Stops early when too large. */
async function readResults(
  session: Session,
  runId: string,
  node: number,
  maxBytes: number,
): Promise<Json | null> {
  const pages: string[] = [];
  let room = maxBytes;
  for (let last = NO_ITEM; ;) {
    const [page] = await session.query<{ last: number | null; bytes: number; outputs: string }>(sql`
      SELECT max(item) AS last, max(bytes) AS bytes,
        string_agg(output, ',' ORDER BY item) FILTER (WHERE bytes <= ${room}) AS outputs
      FROM (
        SELECT item, output, sum(octet_length(output) + 1) OVER (ORDER BY item) AS bytes FROM (
          SELECT item, CASE WHEN state = 'completed' THEN coalesce(output, ${NOTHING}) ELSE 'null' END AS output
          FROM ${FINISHED_STEPS} WHERE run_id = ${runId} AND node = ${node} AND item > ${last}
          ORDER BY item LIMIT ${RESULTS_PAGE}
        ) page
      ) measured`);
    if (page!.last === null) return `[${pages.join()}]`;
    room -= page!.bytes;
    if (room < 0) return null;
    pages.push(page!.outputs);
    last = page!.last;
  }
}
