import type { Command } from 'commander';
import type { CheckReport } from '../../../lib/deploy/check/report.js';
import { InvalidArgumentError } from '../../../lib/values/errors.js';
import { show } from '../../../lib/values/text.js';
import { counted } from '../../../lib/values/wording.js';
import { databaseUrl } from '../connect.js';
import { EXIT } from '../exit.js';
import { APP_OPTION, exitAfter, findingLine } from '../findings.js';
import type { GlobalOptions } from '../global-options.js';
import { answer } from '../output.js';

interface Options extends GlobalOptions {
  readonly app: string;
  readonly servedElsewhere?: string[];
  readonly droppedField?: string[];
}

export function addCheck(program: Command): void {
  program
    .command('check')
    .description('compare a build with the live database, and fail if deploying it would lose or strand work')
    .requiredOption(...APP_OPTION)
    .option('--served-elsewhere <kind...>', 'kinds of another service; a final * stands for any text')
    .option('--dropped-field <kind:field...>', 'stored fields that this build ignores on purpose')
    .action((_, command: Command) => exitAfter(check(command)));
}

async function check(command: Command): Promise<void> {
  const options = command.optsWithGlobals<Options>();
  const { app, database, schema, servedElsewhere, droppedField = [] } = options;
  const droppedFields = fieldsByKind(droppedField);
  const overrides = {
    ...(database === undefined ? {} : { database: databaseUrl(options) }),
    ...(schema === undefined ? {} : { schema }),
  };
  const { inspectApp } = await import('../inspect-app.js');
  const report = await inspectApp(app, overrides, ({ client }) =>
    client.check({ servedElsewhere, droppedFields }),
  );
  answer(command, report, () => describe(report));
  if (!report.ok) process.exitCode = EXIT.failed;
}

function fieldsByKind(pairs: readonly string[]): Record<string, string[]> {
  const fields = new Map<string, string[]>();
  for (const pair of pairs) {
    const [, kind, field] = /^(.+):(.+)$/.exec(pair) ?? [];
    if (!kind || !field)
      throw new InvalidArgumentError(`--dropped-field takes kind:field, but got ${show(pair)}.`);
    fields.getOrInsert(kind, []).push(field);
  }
  return Object.fromEntries(fields);
}

function describe({ ok, findings, inputsChecked }: CheckReport): string[] {
  return [
    ...findings.flatMap(({ severity, message, sampleIds = [] }) => [
      findingLine(severity, message),
      ...(sampleIds.length > 0 ? [findingLine('', `Runs: ${sampleIds.join(', ')}`)] : []),
    ]),
    `${ok ? 'Safe' : 'Not safe'} to deploy. ${counted(inputsChecked, 'input')} checked.`,
  ];
}
