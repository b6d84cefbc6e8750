import { Command } from 'commander';
import { note } from './output.js';

/**
 * Each adds its commands to the program. A command's file imports only what `--help` needs, and loads the
 * engine, the driver or Nest inside its action.
 */
const COMMANDS: readonly ((program: Command) => void)[] = [];

export function createProgram(): Command {
  const program = new Command('cyclone')
    .description('Inspect and operate Cyclone jobs and workflows.')
    .option('--database <url>', 'PostgreSQL URL (default: $DATABASE_URL)')
    .option('--schema <name>', "schema of Cyclone's tables (default: the connection's current schema)")
    .option('--json', 'print JSON, for scripts')
    .configureHelp({ showGlobalOptions: true })
    // The parser's complaints quote the arguments, and one of those may be a URL with a password.
    .configureOutput({ outputError: (message) => note(...message.trimEnd().split('\n')) })
    .exitOverride();
  for (const add of COMMANDS) add(program);
  return program;
}
