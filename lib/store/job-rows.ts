import { raw } from './sql.js';

// A plain job has no run row, so its one step `s` answers for the run.

/** Beside a condition on `s.run_id`. `IS TRUE` keeps the planner off the index of all jobs. */
export const IS_JOB = raw('s.node = 0 AND s.item = -1 AND (s.node_id IS NULL) IS TRUE');

export const LIVE_JOB_STATE = raw(`CASE WHEN s.halt = 'pause' THEN 'paused' ELSE 'running' END`);

export const FINISHED_JOB_STATE = raw(`CASE s.state WHEN 'discarded' THEN 'failed' ELSE s.state END`);
