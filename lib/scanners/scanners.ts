import type { Runtime } from '../runtime/runtime.js';
import { deadlineScanner } from './deadline.scanner.js';
import { gatesScanner } from './gates.scanner.js';
import { inboxScanner } from './inbox.scanner.js';
import { keysScanner } from './keys.scanner.js';
import { recoveryScanner } from './recovery.scanner.js';
import { retentionScanner } from './retention.scanner.js';
import type { Scanner } from './scanner.js';
import { scheduleScanner } from './schedule.scanner.js';
import { waitScanner } from './wait.scanner.js';

export function allScanners(runtime: Runtime): Scanner[] {
  return [
    recoveryScanner(runtime),
    gatesScanner(runtime),
    inboxScanner(runtime),
    waitScanner(runtime),
    deadlineScanner(runtime),
    retentionScanner(runtime),
    keysScanner(runtime),
    scheduleScanner(runtime),
  ];
}
