import { Command } from 'commander';
import { addCheck } from './commands/check.command.js';
import { addContract } from './commands/contract.command.js';
import { addDashboard } from './commands/dashboard.command.js';
import { addGraph } from './commands/graph.command.js';
import { addKinds } from './commands/kinds.command.js';
import { addMigrate } from './commands/migrate.command.js';
import { addProducers } from './commands/produce.command.js';
import { addPurge } from './commands/purge.command.js';
import { addQueues } from './commands/queues.command.js';
import { addRuns } from './commands/runs.command.js';
import { addSchedules } from './commands/schedules.command.js';
import { addStatus } from './commands/status.command.js';
import { addWorkers } from './commands/workers.command.js';
import { note } from './output.js';

/**
 * Each adds its commands to the program. A command's file imports only what `--help` needs, and loads the
 * engine, the driver or Nest inside its action.
 */
const COMMANDS: readonly ((program: Command) => void)[] = [
  addStatus,
  addRuns,
  addProducers,
  addQueues,
  addSchedules,
  addKinds,
  addWorkers,
  addGraph,
  addPurge,
  addDashboard,
  addCheck,
  addContract,
  addMigrate,
];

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
  for (const group of program.commands) group.hook('preSubcommand', refuseUnknownWord);
  return program;
}

/** A group's default command would take a misspelt one for an argument of its own. */
function refuseUnknownWord(group: Command, chosen: Command): void {
  const [word = chosen.name()] = group.args;
  if (word === chosen.name() || word.startsWith('-')) return;
  const names = group.commands.map((command) => command.name());
  group.error(`error: unknown command '${word}'. Choose from ${names.join(', ')}.`);
}
