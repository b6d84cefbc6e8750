import type { BulkOutcome } from './bulk-control.js';

/** Why a run was left as it was, as the rest of a sentence about one run or many. The CLI and the dashboard share it. */
export const UNCHANGED: Readonly<Partial<Record<BulkOutcome, string>>> = {
  'already-finished': 'had finished already',
  'already-ending': 'had begun to end already',
  'already-paused': 'had been paused already',
  'not-paused': 'had not been paused',
  'not-failed': 'had not failed',
  'not-delayed': 'had no backoff or delay that this ends',
  'kind-retired': 'needed a kind that is retired',
  compensated: 'had compensated, and must be submitted anew',
  'has-parent': 'had a parent, which is the run to retry',
  'not-found': 'could not be found',
  'key-conflict': 'had lost a key to another run',
  error: 'met an error',
};
