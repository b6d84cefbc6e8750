import type { Runtime } from '../../runtime/runtime.js';
import { checkedSchedules } from '../../schedules/register.js';
import { InvalidArgumentError } from '../../values/errors.js';
import { checkOptions } from '../../values/limits.js';
import { whyTooNew, type Migrator } from '../migrator.js';
import { checkFeatures, checkMigrations } from './check-engine.js';
import { checkInputs } from './check-inputs.js';
import { checkKinds } from './check-kinds.js';
import { checkSchedules } from './check-schedules.js';
import { InputAudit } from './input-audit.js';
import { reportOf, type CheckOptions, type CheckReport } from './report.js';

const REPORT_TIMEOUT = 120_000;

/** Compares this build with the live database. It only reads. */
export async function checkDeploy(
  runtime: Runtime,
  migrator: Migrator,
  options: CheckOptions,
): Promise<CheckReport> {
  const { registry, calls, settings } = runtime;
  const isElsewhere = matcherOf(validated(options).servedElsewhere ?? []);
  // What would fail this build's boot fails its check.
  registry.compileAll();
  await checkedSchedules(registry);

  const status = await migrator.status();
  const migrations = checkMigrations(status, settings.migrate);
  if (status.version === 0 || whyTooNew(status)) return reportOf(migrations);

  const audit = new InputAudit(registry, options);
  const kinds = await calls.transaction((session) => checkKinds(runtime, session, isElsewhere), {
    freePlans: true,
    snapshot: true,
    timeout: REPORT_TIMEOUT,
  });
  const features = await checkFeatures(runtime);
  const schedules = await checkSchedules(runtime, audit, isElsewhere);
  await checkInputs(runtime, audit);
  return reportOf([...migrations, ...features, ...kinds, ...audit.findings(), ...schedules], audit.checked);
}

function validated(options: CheckOptions): CheckOptions {
  checkOptions(options, ['servedElsewhere', 'droppedFields'], 'options');
  const lists: unknown[] = [options.servedElsewhere ?? [], ...Object.values(options.droppedFields ?? {})];
  if (lists.every((list) => Array.isArray(list) && list.every((name) => typeof name === 'string')))
    return options;
  throw new InvalidArgumentError(
    'servedElsewhere, and each entry of droppedFields, must be an array of strings.',
  );
}

function matcherOf(patterns: readonly string[]): (kind: string) => boolean {
  return (kind) =>
    patterns.some((pattern) =>
      pattern.endsWith('*') ? kind.startsWith(pattern.slice(0, -1)) : kind === pattern,
    );
}
