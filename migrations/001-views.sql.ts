const UNFINISHED = `state IN ('running', 'paused', 'compensating')`;

/** Whether run `r` may still need what row `n` of its definition names, and has no step row for it. */
const STILL_NEEDED = `CASE n.role
    WHEN 'node' THEN mark IN ('p', 'h', 'w') OR (mark = 'a' AND n.type <> 'step')
    WHEN 'child' THEN mark IN ('p', 'h') OR (mark = 'a' AND n.type = 'forEach')
    ELSE (mark IN ('p', 'h', 'a', 'c') OR (mark <> 's' AND n.type = 'forEach'))
      AND (r.undo_marks IS NULL OR undo_mark = 'p' OR (undo_mark = 'a' AND n.type = 'forEach'))
  END`;

const NEEDS_OF_RUN = `JOIN cyclone_definition_nodes n ON n.definition = r.definition
  CROSS JOIN LATERAL (
    SELECT substr(r.marks, n.node + 1, 1) AS mark, substr(r.undo_marks, n.node + 1, 1) AS undo_mark
  ) m`;

const INPUT_OF_STEP = `CASE WHEN s.input = '' THEN (
    SELECT l.input FROM cyclone_large_inputs l WHERE l.run_id = s.run_id AND l.node = s.node AND l.item = s.item
  ) ELSE s.input END::jsonb`;

const LIVE_STATE = `CASE WHEN worker_id IS NULL THEN state ELSE 'running' END`;

const ROLE_OF_STEP = `CASE WHEN node < 0 THEN 'compensation' ELSE 'node' END`;

export const VIEWS = `
CREATE VIEW cyclone_live_workers AS
SELECT * FROM cyclone_workers WHERE NOT expired AND expires_at > statement_timestamp();

CREATE VIEW cyclone_steps AS
SELECT run_id, node_id, nullif(item, -1) AS item, ${ROLE_OF_STEP} AS role, kind, ${LIVE_STATE} AS state, queue, priority,
  attempts + (worker_id IS NOT NULL)::integer AS attempt, reclaims, lease_generation, ${INPUT_OF_STEP} AS input, NULL::jsonb AS output,
  errors, NULL::text AS reason, NULL::text AS child_workflow, NULL::boolean AS child_needs_result,
  created_at, run_at, started_at, NULL::timestamptz AS finished_at
FROM cyclone_live_steps s
UNION ALL
SELECT run_id, node_id, nullif(item, -1), ${ROLE_OF_STEP}, kind, state, queue, priority,
  attempts, reclaims, lease_generation, ${INPUT_OF_STEP}, output::jsonb,
  errors, reason, child_workflow, child_needs_result,
  created_at, NULL::timestamptz, started_at, finished_at
FROM cyclone_finished_steps s
UNION ALL
SELECT r.id, n.node_id, NULL::integer, n.role, n.kind,
  CASE
    WHEN n.role <> 'node' OR mark = 'p' THEN 'pending'
    WHEN mark = 'h' THEN 'paused'
    WHEN n.child_workflow IS NOT NULL THEN 'waiting_child'
    ELSE 'waiting'
  END COLLATE "C",
  NULL::text COLLATE "C", NULL::integer,
  0, 0, 0::bigint, NULL::jsonb, NULL::jsonb,
  NULL::jsonb, NULL::text, n.child_workflow, n.child_needs_result,
  r.created_at, NULL::timestamptz, NULL::timestamptz, NULL::timestamptz
FROM cyclone_workflow_runs r ${NEEDS_OF_RUN}
WHERE r.${UNFINISHED} AND ${STILL_NEEDED};

-- A plain job is a run too: its name is its kind, and its workflow is null.
CREATE VIEW cyclone_runs AS
SELECT r.id, r.workflow AS name, r.workflow, r.state, d.def_version, d.result_node, r.parent_run_id,
  r.parent_node_id, r.input::jsonb, r.context -> 'metadata' AS metadata, r.created_at, r.paused_at, r.finished_at
FROM cyclone_workflow_runs r LEFT JOIN cyclone_definitions d ON d.hash = r.definition
UNION ALL
SELECT run_id, kind, NULL, CASE WHEN halt = 'pause' THEN 'paused' ELSE 'running' END, NULL, NULL, NULL,
  NULL, ${INPUT_OF_STEP}, context -> 'metadata', created_at, paused_at, NULL
FROM cyclone_live_steps s WHERE node_id IS NULL
UNION ALL
SELECT run_id, kind, NULL, CASE state WHEN 'discarded' THEN 'failed' ELSE state END, NULL, NULL, NULL,
  NULL, ${INPUT_OF_STEP}, context -> 'metadata', created_at, NULL, finished_at
FROM cyclone_finished_steps s WHERE node_id IS NULL;

CREATE VIEW cyclone_v_kinds AS
WITH work AS (
  SELECT kind, state, steps FROM cyclone_live_counts
  UNION ALL
  -- Runs at the same point of the same graph need the same kinds, so each such group is expanded once.
  SELECT n.kind, 'unreached', r.runs
  FROM (
    SELECT definition, marks, undo_marks, count(*) AS runs FROM cyclone_workflow_runs
    WHERE ${UNFINISHED} GROUP BY definition, marks, undo_marks
  ) r ${NEEDS_OF_RUN}
  WHERE n.kind IS NOT NULL AND ${STILL_NEEDED}
  UNION ALL
  SELECT kind, NULL, 0 FROM cyclone_kinds
  UNION ALL
  SELECT kind, NULL, 0 FROM cyclone_retired_kinds
)
SELECT kind,
  sum(steps)::bigint AS unfinished,
  ${['unreached', 'pending', 'scheduled', 'available', 'running', 'paused']
    .map((state) => `coalesce(sum(steps) FILTER (WHERE state = '${state}'), 0)::bigint AS ${state}`)
    .join(',\n  ')},
  (SELECT count(*) FROM cyclone_live_workers w WHERE work.kind = ANY (w.kinds)) AS live_workers,
  (SELECT retired_at FROM cyclone_retired_kinds k WHERE k.kind = work.kind) AS retired_at
FROM work GROUP BY kind;

CREATE VIEW cyclone_v_queues AS
SELECT queue,
  ${['pending', 'scheduled', 'available', 'running', 'paused']
    .map((state) => `coalesce(sum(steps) FILTER (WHERE state = '${state}'), 0)::bigint AS ${state}`)
    .join(',\n  ')},
  CASE WHEN sum(steps) FILTER (WHERE state = 'available') > 0 THEN min(oldest) END AS oldest_available_at,
  (SELECT paused_at FROM cyclone_paused_queues p WHERE p.queue = work.queue) AS paused_at,
  (SELECT count(*) FROM cyclone_live_workers w WHERE w.queues IS NULL OR work.queue = ANY (w.queues)) AS live_workers
FROM (
  SELECT queue, state, steps, oldest FROM cyclone_live_counts
  UNION ALL
  SELECT queue, NULL, 0, NULL FROM cyclone_paused_queues
  UNION ALL
  SELECT queue COLLATE "C", NULL, 0, NULL FROM cyclone_kinds
) work GROUP BY queue;
`;
