import { Option, type Command } from 'commander';
import type { MigrationStatus } from '../../../lib/deploy/migrator.js';
import { withEngine } from '../connect.js';
import type { GlobalOptions } from '../global-options.js';
import { answer } from '../output.js';
import { table } from '../table.js';

export function addMigrate(program: Command): void {
  program
    .command('migrate')
    .description('apply pending migrations')
    .option('--status', 'list applied and pending migrations, and apply none')
    .addOption(
      new Option('--sql', 'print the pending migrations as SQL; with no database, all of them').conflicts(
        'status',
      ),
    )
    .action(({ status, sql }: { status?: boolean; sql?: boolean }, command: Command) => {
      if (sql) return printScript(command);
      return status ? printStatus(command) : migrate(command);
    });
}

function migrate(command: Command): Promise<void> {
  return withEngine(command, async (engine) => {
    await engine.connect();
    const { pending } = await engine.migrator.status();
    await engine.migrate();
    await engine.migrator.verify();
    const { schema, version } = await engine.migrator.status();
    answer(command, { schema, version, applied: pending.map(({ name }) => name) }, () => [
      ...pending.map((migration) => `Applied ${migration.version}: ${migration.name}`),
      `Schema "${schema}" is up to date, at version ${version}.`,
    ]);
  });
}

async function printStatus(command: Command): Promise<void> {
  const status = await readStatus(command);
  const { schema, version, buildVersion, compatibleFrom, applied, pending } = status;
  const rows = [
    ...applied.map((migration) => ({
      ...migration,
      state: `applied ${migration.appliedAt.toISOString()}`,
      blockedBy: [],
    })),
    ...pending.map((migration) => ({
      ...migration,
      state: migration.needsDrain ? 'pending, needs a drain' : 'pending',
    })),
  ];
  answer(command, status, () => [
    `Schema "${schema}" is at version ${version}. This build has ${buildVersion}${compatibleFrom > buildVersion ? ', and cannot use it' : ''}.`,
    ...table<(typeof rows)[number]>(
      rows,
      {
        version: (row) => row.version,
        name: (row) => row.name,
        state: (row) => row.state,
        'blocked by': (row) => row.blockedBy.join(', '),
      },
      'No migrations.',
    ),
  ]);
}

async function printScript(command: Command): Promise<void> {
  const { database = process.env.DATABASE_URL, schema: given } = command.optsWithGlobals<GlobalOptions>();
  const { builtInMigrations, migrationScript } = await import('../../../lib/deploy/migrator.js');
  const { schema, version } = database ? await readStatus(command) : { schema: given, version: 0 };
  const sql = await migrationScript(builtInMigrations().slice(version), schema);
  answer(command, { sql }, () => (sql || '-- No migration is pending.').split('\n'));
}

function readStatus(command: Command): Promise<MigrationStatus> {
  return withEngine(command, async (engine) => {
    await engine.connect();
    return engine.migrator.status();
  });
}
