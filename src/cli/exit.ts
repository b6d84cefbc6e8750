import { CommanderError } from 'commander';
import { CycloneError } from '../../lib/values/cyclone.error.js';
import { messageOf } from '../../lib/values/text.js';
import { note } from './output.js';

/** A command that has printed its answer and must still fail sets `process.exitCode` to one of these. */
export const EXIT = { ok: 0, failed: 1, usage: 2, database: 3, notFound: 4 } as const;

const EXIT_BY_CODE: Readonly<Record<string, number>> = {
  CONFIGURATION: EXIT.usage,
  INVALID_ARGUMENT: EXIT.usage,
  PAYLOAD: EXIT.usage,
  VALIDATION: EXIT.usage,
  LIMIT_EXCEEDED: EXIT.usage,
  DATABASE_UNAVAILABLE: EXIT.database,
  SCHEMA_VERSION: EXIT.database,
  UNKNOWN_KIND: EXIT.notFound,
  UNKNOWN_WORKFLOW: EXIT.notFound,
};

export function reportFailure(error: unknown): void {
  if (error instanceof CommanderError) {
    // The parser has printed its message already.
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    return;
  }
  // Only the message: a driver's error also carries row values and the connection's settings.
  note(...`error: ${messageOf(error)}`.split('\n'));
  const code = error instanceof CycloneError ? error.code : '';
  process.exitCode = code.endsWith('NOT_FOUND') ? EXIT.notFound : (EXIT_BY_CODE[code] ?? EXIT.failed);
}
