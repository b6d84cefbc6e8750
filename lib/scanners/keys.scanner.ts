import type { Runtime } from '../runtime/runtime.js';
import { forgetStarts } from '../store/admission/budgets.js';
import { reviewKeys } from '../store/admission/keys.js';
import type { Scanner } from './scanner.js';

const BATCH = 5000;

/** Deletes keys and rate-limit records that no longer mean anything. No behaviour waits for it. */
export function keysScanner({ db }: Runtime): Scanner {
  return {
    name: 'keys',
    async scan() {
      return Math.max(await reviewKeys(db, BATCH), await forgetStarts(db, BATCH)) === BATCH;
    },
  };
}
