import type { Runtime } from '../../runtime/runtime.js';
import { readUnknownFeatures, readWorkersLacking } from '../../store/fleet/features.js';
import { whyUnfit } from '../features.js';
import { whyTooNew, type MigrationStatus } from '../migrator.js';
import type { Finding } from './report.js';

export function checkMigrations(status: MigrationStatus, migratesAtBoot: boolean): Finding[] {
  const tooNew = whyTooNew(status);
  if (tooNew)
    return [{ severity: 'danger', code: 'schema-too-new', subject: status.schema, message: tooNew }];
  const when = migratesAtBoot
    ? 'It is applied at boot.'
    : 'This build will not start until `cyclone migrate` has run.';
  return status.pending.map(({ version, name, needsDrain, blockedBy }) => {
    const blockers =
      blockedBy.length > 0 ? `: stop ${blockedBy.join(', ')} first` : ', and bars older builds for good';
    const drain = needsDrain ? `needs a drain${blockers}` : 'needs no drain';
    return {
      severity: blockedBy.length > 0 ? 'danger' : needsDrain || !migratesAtBoot ? 'warning' : 'info',
      code: 'pending-migration',
      subject: name,
      message: `Migration ${version} is pending in schema "${status.schema}". It ${drain}. ${when}`,
    };
  });
}

export async function checkFeatures({ calls, features, registry, schema }: Runtime): Promise<Finding[]> {
  const unfit = whyUnfit(await readUnknownFeatures(calls, features));
  const findings: Finding[] = unfit
    ? [{ severity: 'danger', code: 'missing-feature', subject: schema, message: unfit }]
    : [];
  for (const { graph } of registry.compileAll()) {
    const lacking = graph.features.length > 0 && (await readWorkersLacking(calls, graph.features));
    if (!lacking) continue;
    const message = `Workflow "${graph.name}" cannot be submitted until the rollout ends: ${lacking}.`;
    findings.push({ severity: 'warning', code: 'missing-feature', subject: graph.name, message });
  }
  return findings;
}
