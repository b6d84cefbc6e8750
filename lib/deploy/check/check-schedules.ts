import type { Runtime } from '../../runtime/runtime.js';
import { declaredSchedules } from '../../schedules/declared.js';
import type { StoredSchedule } from '../../schedules/schedule.js';
import { readScheduleInput, readSchedules } from '../../store/schedules.js';
import type { InputAudit } from './input-audit.js';
import { InputJudge } from './input-judge.js';
import type { Finding } from './report.js';

/** What registering this build would do to each schedule. */
export async function checkSchedules(
  runtime: Runtime,
  audit: InputAudit,
  isElsewhere: (kind: string) => boolean,
): Promise<Finding[]> {
  const { registry, calls } = runtime;
  const declared = new Map(declaredSchedules(registry).map((schedule) => [schedule.name, schedule]));
  const judges = new Map(
    [...registry.workflows].map(([name, { declaration }]) => [
      name,
      new InputJudge(declaration.options.input),
    ]),
  );
  const findings: Finding[] = [];
  for (const schedule of await readSchedules(calls)) {
    const { name, kind, workflow, defVersion, revision, kinds } = schedule;
    const madeAtRunTime = revision === null && !declared.has(name);
    const pin = madeAtRunTime ? runTimePin(runtime, schedule) : declared.get(name)?.defVersion;
    if (pin === undefined) {
      if (kinds.length === 0 || !kinds.every(isElsewhere)) findings.push(orphaned(schedule));
      continue;
    }
    if (pin !== defVersion) {
      const message = `Schedule "${name}" will be pinned to ${pin} instead of ${defVersion}.`;
      findings.push({ severity: 'info', code: 'pin-change', subject: name, message });
    }
    const judge = kind === null ? judges.get(workflow!) : audit.judges.get(kind);
    if (!madeAtRunTime || !judge) continue;
    const { invalid, lost } = await judge.judge({
      json: schedule.input || (await readScheduleInput(calls, name, 'input')),
    });
    const fields = invalid.length > 0 ? invalid : audit.unintended(kind ?? workflow!, lost);
    if (fields.length === 0) continue;
    const [code, harm] =
      invalid.length > 0
        ? (['invalid-input', "fail this build's schema, at"] as const)
        : (['lost-field', 'silently lose'] as const);
    const message = `The input of schedule "${name}" would ${harm} ${fields.join(', ')}. Upsert it with one that both builds accept.`;
    findings.push({ severity: 'danger', code, subject: name, message, count: 1, fields });
  }
  return findings;
}

function runTimePin({ registry }: Runtime, { kind, workflow }: StoredSchedule): string | undefined {
  if (kind !== null) return registry.served.has(kind) ? kind : undefined;
  return registry.workflows.has(workflow!) ? registry.compile(workflow!).graph.defVersion : undefined;
}

/** Removing a decorator is how its schedule is meant to end. One made at run time would stop by accident. */
function orphaned({ name, kind, workflow, revision }: StoredSchedule): Finding {
  const why = revision === null ? `has no "${kind ?? workflow}"` : 'does not declare it';
  return {
    severity: revision === null ? 'danger' : 'warning',
    code: 'orphaned-schedule',
    subject: name,
    message: `Schedule "${name}" will stop firing, since this build ${why}. Delete the schedule if that is meant.`,
  };
}
