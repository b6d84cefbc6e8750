import type { Severity } from '../../lib/deploy/check/report.js';
import { reportFailure } from './exit.js';

export const APP_OPTION = [
  '--app <file>',
  'the compiled file that exports the root module, such as dist/app.module.js',
] as const;

export function findingLine(severity: Severity | '', text: string): string {
  return `${severity.toUpperCase().padEnd(9)}${text}`;
}

/** For a command that loads the app, whose providers may hold timers or sockets that nothing will close. */
export async function exitAfter(action: Promise<void>): Promise<never> {
  await action.catch(reportFailure);
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))),
  );
  process.exit();
}
