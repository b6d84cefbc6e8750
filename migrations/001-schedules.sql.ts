export const SCHEDULES = `
CREATE TABLE cyclone_schedules (
  name text COLLATE "C" PRIMARY KEY,
  workflow text COLLATE "C",
  kind text COLLATE "C",
  -- A workflow's fingerprint, or a step's kind.
  def_version text NOT NULL,
  -- The hash of a workflow's graph, for a trigger from a process that lacks its code.
  definition text COLLATE "C",
  -- Every kind that a run may need.
  kinds text[] NOT NULL,
  -- A hash of what the decorator says. Null for a schedule that was made at run time.
  revision text,
  cron text NOT NULL,
  timezone text NOT NULL,
  overlap text NOT NULL,
  missed text NOT NULL,
  input text,
  -- What the workflow's schema made of the input, again for a process that lacks its code.
  parsed_input text,
  -- The cursor: the first slot that has been neither fired nor skipped.
  next_fire_at timestamptz NOT NULL,
  last_fire_at timestamptz,
  last_run_id uuid,
  paused_at timestamptz,
  retry_at timestamptz,
  consecutive_failures integer NOT NULL DEFAULT 0,
  last_error text,
  skipped jsonb NOT NULL DEFAULT '[]',
  -- A worker may fire the schedule if its own pins map this subject to this pin.
  subject text COLLATE "C" GENERATED ALWAYS AS (CASE
    WHEN revision IS NOT NULL THEN 'schedule:' || name
    WHEN workflow IS NOT NULL THEN 'workflow:' || workflow
    ELSE 'kind:' || kind END) STORED,
  pin text COLLATE "C" GENERATED ALWAYS AS (def_version || coalesce('/' || revision, '')) STORED,
  due_at timestamptz GENERATED ALWAYS AS (CASE WHEN paused_at IS NULL THEN greatest(next_fire_at, retry_at) END) STORED,
  CHECK ((workflow IS NULL) <> (kind IS NULL))
) WITH (vacuum_truncate = false);
CREATE INDEX cyclone_schedules_due ON cyclone_schedules (subject, pin, due_at);
`;
