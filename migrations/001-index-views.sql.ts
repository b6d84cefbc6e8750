const ON_ROUTE = `s.state = 'available' AND s.route = r.route`;
const IN_STREAM = `${ON_ROUTE} AND s.suspect = stream.suspect`;

function firstOfRoute(after: string): string {
  return `SELECT route, kind, queue FROM cyclone_live_steps s
    WHERE state = 'available' AND ${after} ORDER BY 1 LIMIT 1`;
}

/** Private views that read the live steps' indexes. The table itself is several times larger. */
export const INDEX_VIEWS = `
-- Each kind and queue in the claim index, at one probe apiece.
CREATE VIEW cyclone_routes AS
WITH RECURSIVE routes AS (
  (${firstOfRoute('true')})
  UNION ALL
  SELECT next.* FROM routes r CROSS JOIN LATERAL (${firstOfRoute('route > r.route')}) next
)
-- No limit, but it lowers the planner's guess of a hundred routes, whose cost would have it compile each query.
SELECT * FROM routes LIMIT (SELECT NULL::bigint);

-- The steps leased in place that are ahead of their streams' first claimable steps. That is nearly all of them, and
-- any other gets there before it could be claimed again.
CREATE VIEW cyclone_leases_at_heads AS
SELECT kind, queue, lease.* FROM cyclone_routes r CROSS JOIN (VALUES (false), (true)) stream (suspect)
LEFT JOIN LATERAL (
  SELECT priority, position FROM cyclone_live_steps s
  WHERE ${IN_STREAM} AND (worker_id IS NULL) IS TRUE ORDER BY priority, position LIMIT 1
) head ON true
-- Two ranges, since a scan does not stop at the second column of a row comparison. Lower bounds make the
-- planner expect few rows.
CROSS JOIN LATERAL (
  SELECT ctid AS tid, worker_id FROM cyclone_live_steps s
  WHERE ${IN_STREAM} AND priority BETWEEN -2147483648 AND coalesce(head.priority::bigint - 1, 2147483647)
  UNION ALL
  SELECT ctid, worker_id FROM cyclone_live_steps s
  WHERE ${IN_STREAM} AND priority = head.priority AND position BETWEEN 0 AND head.position - 1
  OFFSET 0
) lease;

-- Sums to the live steps of each kind, queue and state.
CREATE VIEW cyclone_live_counts AS
SELECT kind, queue, 'available' COLLATE "C" AS state, steps, oldest FROM cyclone_routes r CROSS JOIN LATERAL (
  SELECT count(*) AS steps, min(run_at) AS oldest FROM cyclone_live_steps s WHERE ${ON_ROUTE}
) entries
UNION ALL
SELECT kind, queue, state, steps * sign, NULL
FROM (SELECT kind, queue, count(*) AS steps FROM cyclone_leases_at_heads GROUP BY kind, queue) leased,
  (VALUES ('available', -1), ('running', 1)) moved (state, sign)
UNION ALL
SELECT kind, queue, 'running', count(*), NULL FROM cyclone_live_steps
WHERE listed_worker_id IS NOT NULL GROUP BY kind, queue
UNION ALL
SELECT kind, queue, state, count(*), NULL FROM cyclone_live_steps
WHERE nullif(state, 'available') <> 'running' GROUP BY kind, queue, state;
`;
