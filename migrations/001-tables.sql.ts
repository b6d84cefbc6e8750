/** Names are unqualified: a migration runs with Cyclone's schema first on the search path. */
export const TABLES = `
CREATE TABLE cyclone_schema_version (
  version integer PRIMARY KEY,
  name text NOT NULL,
  -- The oldest schema version whose builds can still use this one.
  compatible_from integer NOT NULL,
  applied_at timestamptz NOT NULL DEFAULT now()
);

-- The one clock. The planner inlines it; the test kit replaces it with a shifted one.
CREATE FUNCTION cyclone_now() RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
  AS 'SELECT pg_catalog.statement_timestamp()';

-- The order in which steps became available.
CREATE SEQUENCE cyclone_positions;

-- Payloads are JSON text, which the engine never needs parsed; the views give them as jsonb.
CREATE TABLE cyclone_live_steps (
  run_id uuid NOT NULL,
  node integer NOT NULL,
  item integer NOT NULL,
  -- A hash of its kind and queue. One number in place of two texts makes the claim index cheaper to write and to count.
  route bigint NOT NULL,
  position bigint NOT NULL,
  lease_generation bigint NOT NULL,
  created_at timestamptz NOT NULL,
  run_at timestamptz NOT NULL,
  priority integer NOT NULL,
  attempts integer NOT NULL DEFAULT 0,
  reclaims integer NOT NULL DEFAULT 0,
  suspect boolean NOT NULL DEFAULT false,
  -- Waits for its turn in a sequence.
  blocked boolean NOT NULL DEFAULT false,
  -- A step that has a worker is running, even if this still says 'available'.
  state text COLLATE "C" NOT NULL,
  kind text COLLATE "C" NOT NULL,
  queue text COLLATE "C" NOT NULL,
  -- No index may use this, lease_generation or started_at, so that a lease can be a heap-only update.
  worker_id bigint,
  -- A copy of worker_id for an index to use, set only while the state is 'running'.
  listed_worker_id bigint,
  started_at timestamptz,
  deadline_at timestamptz,
  paused_at timestamptz,
  -- Null for a plain job.
  node_id text,
  -- 'pause' or 'cancel': what its run has asked of it. A running step obeys when it comes back.
  halt text,
  -- The limit at which it waits, or last waited.
  gate text COLLATE "C",
  -- The concurrency budget that it uses while it runs.
  concurrency_gate text COLLATE "C",
  sequence_gate text COLLATE "C",
  input text,
  context jsonb,
  overrides jsonb,
  errors jsonb,
  progress text,
  PRIMARY KEY (run_id, node, item)
  -- Each page keeps room for the leased version of every row on it.
) WITH (fillfactor = 47, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 1, vacuum_truncate = false);
-- The claim index.
CREATE INDEX cyclone_live_steps_available ON cyclone_live_steps (route, suspect, priority, position) INCLUDE (run_at)
  WHERE state = 'available';
-- Pending, scheduled and paused steps. No plain test of the state implies this condition, so the planner uses the
-- index only for the counts and searches that repeat it.
CREATE INDEX cyclone_live_steps_unready ON cyclone_live_steps (kind, queue, state)
  WHERE nullif(state, 'available') <> 'running';
CREATE INDEX cyclone_live_steps_running ON cyclone_live_steps (listed_worker_id) WHERE listed_worker_id IS NOT NULL;
CREATE INDEX cyclone_live_steps_scheduled ON cyclone_live_steps (run_at) WHERE state = 'scheduled';
CREATE INDEX cyclone_live_steps_deadline ON cyclone_live_steps (deadline_at) WHERE deadline_at IS NOT NULL;
-- The jobs of each sequence. The admitted one sorts first, even if an earlier position commits later.
CREATE INDEX cyclone_live_steps_sequence ON cyclone_live_steps (sequence_gate, blocked, position)
  WHERE sequence_gate IS NOT NULL;
-- Steps parked at a limit, oldest first; those released that no worker has claimed yet; and those that run.
CREATE INDEX cyclone_live_steps_parked ON cyclone_live_steps (gate, kind, queue, priority, run_id, item)
  WHERE gate IS NOT NULL AND state = 'pending';
CREATE INDEX cyclone_live_steps_released ON cyclone_live_steps (gate, kind, queue)
  WHERE gate IS NOT NULL AND state <= 'available';
-- Kept apart, each dead entry is marked at its first visit, and a count does not read it again.
CREATE INDEX cyclone_live_steps_budget ON cyclone_live_steps (concurrency_gate) WITH (deduplicate_items = off)
  WHERE concurrency_gate IS NOT NULL AND state = 'running';

CREATE TABLE cyclone_finished_steps (
  run_id uuid NOT NULL,
  node integer NOT NULL,
  item integer NOT NULL,
  lease_generation bigint NOT NULL DEFAULT 0,
  finished_at timestamptz NOT NULL,
  created_at timestamptz,
  started_at timestamptz,
  attempts integer NOT NULL DEFAULT 0,
  reclaims integer NOT NULL DEFAULT 0,
  priority integer,
  -- The check lets the planner leave this table out of a query for unfinished steps.
  state text COLLATE "C" NOT NULL CHECK (state IN ('completed', 'discarded', 'cancelled')),
  kind text COLLATE "C",
  queue text COLLATE "C",
  node_id text,
  reason text,
  sequence_gate text COLLATE "C",
  child_run_id uuid,
  child_workflow text,
  child_needs_result boolean,
  input text,
  output text,
  context jsonb,
  errors jsonb,
  PRIMARY KEY (run_id, node, item)
);
CREATE INDEX cyclone_finished_steps_jobs ON cyclone_finished_steps (state, kind, run_id) WHERE node_id IS NULL;

-- The input of each live or finished step whose own column holds the empty string.
CREATE TABLE cyclone_large_inputs (
  run_id uuid NOT NULL,
  node integer NOT NULL,
  item integer NOT NULL,
  input text NOT NULL,
  PRIMARY KEY (run_id, node, item)
);

CREATE TABLE cyclone_definitions (
  hash text COLLATE "C" PRIMARY KEY,
  workflow text NOT NULL,
  def_version text NOT NULL,
  result integer,
  result_node text,
  features text[] NOT NULL,
  definition json NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

-- What each node will need: itself, every kind inside its child, and its compensation.
CREATE TABLE cyclone_definition_nodes (
  definition text COLLATE "C" NOT NULL,
  node integer NOT NULL,
  node_id text NOT NULL,
  type text NOT NULL,
  role text NOT NULL CHECK (role IN ('node', 'child', 'compensation')),
  kind text COLLATE "C",
  child_workflow text,
  child_needs_result boolean
);
CREATE INDEX cyclone_definition_nodes_definition ON cyclone_definition_nodes (definition);

CREATE TABLE cyclone_workflow_runs (
  id uuid PRIMARY KEY,
  revision bigint NOT NULL,
  created_at timestamptz NOT NULL,
  finished_at timestamptz,
  paused_at timestamptz,
  wake_at timestamptz,
  parent_run_id uuid,
  parent_node integer,
  parent_item integer,
  parent_needs_result boolean,
  parent_node_id text,
  state text COLLATE "C" NOT NULL,
  workflow text COLLATE "C" NOT NULL,
  definition text COLLATE "C" NOT NULL,
  -- One letter a node: pending, held, active, waiting, completed, failed, x for cancelled, skipped.
  marks text NOT NULL,
  undo_marks text,
  sequence_gate text COLLATE "C",
  progress json,
  context jsonb,
  input text
) WITH (fillfactor = 70);
-- The condition bars a lookup by id alone, which on a table that seems empty would walk this whole index.
CREATE INDEX cyclone_workflow_runs_state ON cyclone_workflow_runs (state, workflow, id) WHERE state IS NOT NULL;
CREATE INDEX cyclone_workflow_runs_wake ON cyclone_workflow_runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX cyclone_workflow_runs_parent ON cyclone_workflow_runs (parent_run_id, finished_at)
  WHERE parent_run_id IS NOT NULL;

CREATE TABLE cyclone_fan_out_chunks (
  run_id uuid NOT NULL,
  node integer NOT NULL,
  index integer NOT NULL,
  content text NOT NULL,
  PRIMARY KEY (run_id, node, index)
);

-- Runs whose row has been purged, and whose steps, chunks and children are still to be.
CREATE TABLE cyclone_purged_runs (run_id uuid PRIMARY KEY) WITH (vacuum_truncate = false);

-- lz4 is several times faster than the default, where the server has it.
DO $$ BEGIN
  ALTER TABLE cyclone_large_inputs ALTER input SET COMPRESSION lz4;
  ALTER TABLE cyclone_finished_steps ALTER output SET COMPRESSION lz4;
  ALTER TABLE cyclone_workflow_runs ALTER input SET COMPRESSION lz4;
  ALTER TABLE cyclone_fan_out_chunks ALTER content SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;

-- Events that wait for whoever next holds their run's lock.
CREATE TABLE cyclone_inbox (
  run_id uuid NOT NULL,
  id bigint GENERATED ALWAYS AS IDENTITY,
  event json NOT NULL,
  PRIMARY KEY (run_id, id)
) WITH (vacuum_truncate = false);

CREATE TABLE cyclone_workers (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  started_at timestamptz NOT NULL DEFAULT now(),
  heartbeat_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz NOT NULL,
  -- Set by the sweep, under the row's lock, before it takes the worker's steps.
  expired boolean NOT NULL DEFAULT false,
  -- It stopped of its own accord.
  departed boolean NOT NULL DEFAULT false,
  max_reclaims integer NOT NULL,
  schema_version integer NOT NULL,
  -- The application_name of its connections.
  tag text NOT NULL,
  host text NOT NULL,
  pid integer NOT NULL,
  build text,
  kinds text[] NOT NULL,
  -- Null: every queue.
  queues text[],
  features text[] NOT NULL,
  -- Workflow name to def_version.
  workflows jsonb NOT NULL,
  -- The schedules that it can fire: see cyclone_schedules.subject.
  pins jsonb NOT NULL DEFAULT '{}'
);

-- Every kind that a worker has served, with the options that a producer needs to know.
CREATE TABLE cyclone_kinds (
  kind text COLLATE "C" PRIMARY KEY,
  queue text NOT NULL,
  priority integer NOT NULL,
  limits jsonb,
  registered_at timestamptz NOT NULL DEFAULT now()
);

-- The definition that a worker last registered under each name, for producers that submit by name.
CREATE TABLE cyclone_workflows (
  name text COLLATE "C" PRIMARY KEY,
  definition text COLLATE "C" NOT NULL,
  registered_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE cyclone_retired_kinds (
  kind text COLLATE "C" PRIMARY KEY,
  retired_at timestamptz NOT NULL DEFAULT now()
);

-- How attempts ended, by the minute. Workers add to it every few seconds.
CREATE TABLE cyclone_throughput (
  minute timestamptz NOT NULL,
  completed bigint NOT NULL,
  retried bigint NOT NULL,
  discarded bigint NOT NULL,
  queue text COLLATE "C" NOT NULL,
  PRIMARY KEY (minute, queue)
);

CREATE TABLE cyclone_paused_queues (
  queue text COLLATE "C" PRIMARY KEY,
  paused_at timestamptz NOT NULL DEFAULT now()
);

-- "Examine these sequences and limits": appended by whoever may have made room, or added a waiter.
CREATE TABLE cyclone_gate_checks (
  due_at timestamptz NOT NULL,
  gates text[] COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false, toast.vacuum_truncate = false);
-- A row is read once, which would not repay its compression.
ALTER TABLE cyclone_gate_checks ALTER gates SET STORAGE EXTERNAL;
CREATE INDEX cyclone_gate_checks_due ON cyclone_gate_checks (due_at);

-- The workflow runs of each sequence, in one order with its jobs.
CREATE TABLE cyclone_sequence_entries (
  run_id uuid PRIMARY KEY,
  position bigint NOT NULL,
  waiting boolean NOT NULL DEFAULT true,
  gate text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);
CREATE INDEX cyclone_sequence_entries_order ON cyclone_sequence_entries (gate, waiting, position);

-- One row for each claim under a rate limit. With a running total, a window's sum takes two probes.
CREATE TABLE cyclone_rate_starts (
  expires_at timestamptz NOT NULL,
  total bigint NOT NULL,
  starts integer NOT NULL,
  gate text COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX cyclone_rate_starts_window ON cyclone_rate_starts (gate, expires_at, total);

-- The run that last took each key. Whether it still holds the key is decided at the next conflict.
CREATE TABLE cyclone_keys (
  run_id uuid NOT NULL,
  -- An idempotency key ends then. Any other is then deleted if its run has been purged.
  expires_at timestamptz NOT NULL,
  -- 'lost' is a unique key that a failed run must take back to be retried. Its scope starts with that run's id.
  type text COLLATE "C" NOT NULL,
  scope text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  PRIMARY KEY (key, scope, type)
);
-- Unique and lost keys, in words that the primary key cannot serve.
CREATE INDEX cyclone_keys_run ON cyclone_keys (run_id) WHERE type NOT IN ('idempotency', 'debounce');
CREATE INDEX cyclone_keys_expiry ON cyclone_keys (expires_at);
`;
