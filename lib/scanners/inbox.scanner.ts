import type { Runtime } from '../runtime/runtime.js';
import { INBOX_DUE, runsWithMessages } from '../store/runs/inbox.js';
import { runScan } from './run-scan.js';
import type { Scanner } from './scanner.js';

/** Delivers events that were committed without their run's lock. */
export function inboxScanner(runtime: Runtime): Scanner {
  return { name: 'inbox', nextDue: INBOX_DUE, scan: runScan(runtime, runsWithMessages) };
}
