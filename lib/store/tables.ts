import { regclass, relation, sql } from './sql.js';

export const LIVE_STEPS = relation('cyclone_live_steps');
export const LEASES_AT_HEADS = relation('cyclone_leases_at_heads');
export const ROUTES = relation('cyclone_routes');
export const FINISHED_STEPS = relation('cyclone_finished_steps');
export const LARGE_INPUTS = relation('cyclone_large_inputs');
export const RUNS = relation('cyclone_workflow_runs');
export const CHUNKS = relation('cyclone_fan_out_chunks');
export const PURGED_RUNS = relation('cyclone_purged_runs');
export const INBOX = relation('cyclone_inbox');
export const DEFINITIONS = relation('cyclone_definitions');
export const DEFINITION_NODES = relation('cyclone_definition_nodes');
export const WORKERS = relation('cyclone_workers');
export const LIVE_WORKERS = relation('cyclone_live_workers');
export const KINDS = relation('cyclone_kinds');
export const WORKFLOWS = relation('cyclone_workflows');
export const RETIRED_KINDS = relation('cyclone_retired_kinds');
export const PAUSED_QUEUES = relation('cyclone_paused_queues');
export const GATE_CHECKS = relation('cyclone_gate_checks');
export const RETIREMENTS = relation('cyclone_retirements');
export const FEATURES_VIEW = relation('cyclone_features');
export const STEPS_VIEW = relation('cyclone_steps');
export const KINDS_VIEW = relation('cyclone_v_kinds');
export const QUEUES_VIEW = relation('cyclone_v_queues');
export const RUNS_VIEW = relation('cyclone_runs');
export const THROUGHPUT = relation('cyclone_throughput');
export const SEQUENCE_ENTRIES = relation('cyclone_sequence_entries');
export const RATE_STARTS = relation('cyclone_rate_starts');
export const KEYS = relation('cyclone_keys');
export const SCHEDULES = relation('cyclone_schedules');
export const SCHEMA_VERSION = relation('cyclone_schema_version');

/** The time, for all but leases: the test kit can shift it. */
export const NOW = sql`${relation('cyclone_now')}()`;

export const RAISE_LEASE_GONE = sql`${relation('cyclone_lease_gone')}()`;

export const NEXT_POSITION = sql`nextval(${regclass('cyclone_positions')})`;
