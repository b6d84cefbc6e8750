import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { Option, type Command } from 'commander';
import { ConfigurationError } from '../../../lib/values/errors.js';
import { EXIT } from '../exit.js';
import { APP_OPTION, exitAfter, findingLine } from '../findings.js';
import { answer } from '../output.js';

interface Options {
  readonly app: string;
  readonly file: string;
  readonly check?: boolean;
  readonly force?: boolean;
}

export function addContract(program: Command): void {
  program
    .command('contract')
    .description("write a build's kinds, schemas and fingerprints to a file to commit; needs no database")
    .requiredOption(...APP_OPTION)
    .option('--file <path>', 'the contract file', 'cyclone.contract.json')
    .option('--check', 'write nothing, and fail on a change that needs a new version')
    .addOption(new Option('--force', 'write the file despite unsafe changes').conflicts('check'))
    .action((options: Options, command: Command) => exitAfter(contract(options, command)));
}

async function contract({ app, file, check, force }: Options, command: Command): Promise<void> {
  if (check && !existsSync(file))
    throw new ConfigurationError(
      `${file} does not exist. Write it with \`cyclone contract\`, and commit it.`,
    );
  const { compareContracts } = await import('../../../lib/deploy/contract/compare.js');
  const { contractOf, formatContract, parseContract } =
    await import('../../../lib/deploy/contract/contract.js');
  const before = existsSync(file) ? parseContract(await readFile(file, 'utf8'), file) : undefined;
  const { inspectApp } = await import('../inspect-app.js');
  // The engine is never opened, so empty connection settings will do.
  const text = await inspectApp(app, { database: {} }, ({ registry }) =>
    formatContract(contractOf(registry)),
  );
  const after = parseContract(text, file);

  const changes = before ? compareContracts(before, after) : [];
  const ok = force === true || changes.every(({ severity }) => severity !== 'danger');
  const changed = !isDeepStrictEqual(before, after);
  const written = ok && changed && !check;
  if (written) await writeFile(file, text);

  const verdict = (): string => {
    if (!ok)
      return `Unsafe for stored work. If none is left, accept the change with \`cyclone contract --force\`.`;
    if (!changed) return `${file} is up to date.`;
    return written ? `Wrote ${file}.` : `The changes are safe. Record them with \`cyclone contract\`.`;
  };
  answer(command, { ok, changed, written, changes }, () => [
    ...changes.map(({ severity, subject, message }) => findingLine(severity, `${subject}: ${message}`)),
    verdict(),
  ]);
  if (!ok) process.exitCode = EXIT.failed;
}
