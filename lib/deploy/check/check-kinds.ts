import { nameOfKind } from '../../graph/kind.js';
import type { Registry } from '../../registry/registry.js';
import type { Runtime } from '../../runtime/runtime.js';
import { declaredSchedules } from '../../schedules/declared.js';
import type { Session } from '../../store/connection/session.js';
import { sampleFailedRuns, sampleUnfinishedRuns } from '../../store/fleet/kind-usage.js';
import { stepsOutsideQueues } from '../../store/fleet/unfinished-work.js';
import { counted, quoted } from '../../values/wording.js';
import { listKinds, type KindInfo } from '../kinds.js';
import { SAMPLES, type Finding } from './report.js';

/** Compares the kinds that the database needs with those that this build serves and uses. */
export async function checkKinds(
  runtime: Runtime,
  session: Session,
  isElsewhere: (kind: string) => boolean,
): Promise<Finding[]> {
  const { registry } = runtime;
  const users = usersByKind(registry);
  const findings: Finding[] = [];
  for (const info of await listKinds(session)) {
    const { kind, retired, safeToRetire } = info;
    if (retired && users.has(kind)) {
      const message = `"${kind}" is retired, so this build could not run ${users.get(kind)!.join(', ')}. Restore the kind first.`;
      findings.push({ severity: 'danger', code: 'retired-kind', subject: kind, message });
    }
    if (!registry.served.has(kind)) {
      if (!isElsewhere(kind)) findings.push(...(await unserved(session, info)));
    } else if (safeToRetire && !users.has(kind) && (retired || isSuperseded(registry, kind))) {
      findings.push(safeToDelete(registry, info));
    }
  }
  return [...findings, ...(await checkQueues(runtime, session))];
}

async function unserved(
  session: Session,
  { kind, unfinished, unreached, failed }: KindInfo,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  if (unfinished > 0) {
    findings.push({
      severity: 'danger',
      code: 'unserved-kind',
      subject: kind,
      message:
        `This build does not serve "${kind}", which has ${counted(unfinished, 'unfinished step')}` +
        `${unreached > 0 ? ` (${unreached} not reached yet)` : ''}. Keep its handler, or name it in aliases or upgradeFrom.`,
      count: unfinished,
      sampleIds: await sampleUnfinishedRuns(session, kind, SAMPLES),
    });
  }
  if (failed > 0) {
    findings.push({
      severity: 'warning',
      code: 'unserved-retry',
      subject: kind,
      message: `This build does not serve "${kind}", which a retry of ${counted(failed, 'failed run')} would need.`,
      count: failed,
      sampleIds: await sampleFailedRuns(session, kind, SAMPLES),
    });
  }
  return findings;
}

function safeToDelete({ served }: Registry, { kind, retired, failed }: KindInfo): Finding {
  const { declaration, source } = served.get(kind)!.handler;
  const code = declaration.kind === kind ? source : `its entry in the aliases or upgradeFrom of ${source}`;
  const message = retired
    ? `"${kind}" is retired, so ${code} can be deleted. If this build still enqueues it, restore the kind.`
    : `No work of "${kind}" is left. Retire it, and ${code} can be deleted.`;
  const caveat = failed > 0 ? ` That rules out a retry of ${counted(failed, 'failed run')}.` : '';
  return { severity: 'info', code: 'safe-to-delete', subject: kind, message: message + caveat };
}

/** Only a warning, since one build is often deployed several times with different queues. */
async function checkQueues({ registry, settings }: Runtime, session: Session): Promise<Finding[]> {
  const { queues } = settings.worker;
  if (!queues) return [];
  const outside = await stepsOutsideQueues(session, [...registry.served.keys()], [...queues.keys()]);
  return outside.map(({ kind, queue, steps, runId }) => ({
    severity: 'warning',
    code: 'unserved-queue',
    subject: kind,
    message: `Queue "${queue}" holds ${counted(steps, 'step')} of "${kind}", and this build works only on ${quoted([...queues.keys()])}.`,
    count: steps,
    sampleIds: [runId],
  }));
}

/** The workflows and schedules of this build that make work of each kind. */
function usersByKind(registry: Registry): Map<string, string[]> {
  const users = new Map<string, string[]>();
  const add = (kind: string, user: string): unknown => users.getOrInsert(kind, []).push(user);
  for (const { graph } of registry.compileAll())
    for (const kind of graph.kinds) add(kind, `workflow "${graph.name}"`);
  for (const { kind, name } of declaredSchedules(registry))
    if (kind !== null) add(kind, `schedule "${name}"`);
  return users;
}

function isSuperseded({ served }: Registry, kind: string): boolean {
  const versionOf = (versioned: string): number =>
    Number(versioned.slice(nameOfKind(versioned).length + '@v'.length));
  const isNewer = (other: string): boolean =>
    nameOfKind(other) === nameOfKind(kind) && versionOf(other) > versionOf(kind);
  return served.get(kind)!.handler.declaration.kind !== kind || [...served.keys()].some(isNewer);
}
