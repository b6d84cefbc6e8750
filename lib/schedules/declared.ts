import { createHash } from 'node:crypto';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Graph } from '../graph/graph.js';
import { schedulesOf, type ScheduleOptions } from '../graph/schedule-options.js';
import type { Registry } from '../registry/registry.js';
import { DefinitionError } from '../values/errors.js';
import { encode } from '../values/payload.js';
import type { Pin, ScheduleSpec, Timing } from './schedule.js';

export interface DeclaredSchedule extends ScheduleSpec {
  readonly revision: string;
  /** Where it is written, such as `Reports.nightly`. */
  readonly source: string;
  readonly schema?: StandardSchemaV1;
}

export const subjectOf = {
  schedule: (name: string): string => `schedule:${name}`,
  workflow: (name: string): string => `workflow:${name}`,
  kind: (kind: string): string => `kind:${kind}`,
};

export function workflowPin({ name, defVersion, hash, kinds }: Graph): Pin {
  return { workflow: name, kind: null, defVersion, definition: hash, kinds };
}

export function stepPin(kind: string): Pin {
  return { workflow: null, kind, defVersion: kind, definition: null, kinds: [kind] };
}

export function timingOf({
  cron,
  timezone = 'UTC',
  overlap = 'allow',
  missed = 'latest',
}: ScheduleOptions): Timing {
  return { cron, timezone, overlap, missed };
}

/** The schedules, with their pins, that a worker of this build registers. It touches no database. */
export function declaredSchedules(registry: Registry): DeclaredSchedule[] {
  const declared = new Map<string, DeclaredSchedule>();
  const add = (
    options: ScheduleOptions,
    owner: string,
    pin: Pin,
    source: string,
    schema?: StandardSchemaV1,
  ): void => {
    const name = options.name ?? owner;
    const rival = declared.get(name);
    if (rival) {
      throw new DefinitionError(
        `Schedule "${name}" is declared twice: by ${rival.source} and by ${source}. Remove one, or give it its own "name".`,
      );
    }
    const timing = timingOf(options);
    const input = encode(options.input, 'schedule.input');
    const content = JSON.stringify([pin.workflow, pin.kind, timing, input]);
    const revision = createHash('sha256').update(content).digest('hex').slice(0, 16);
    declared.set(name, { name, ...timing, ...pin, input, revision, source, schema });
  };
  for (const { kind, handler, settings } of registry.served.values()) {
    const { declaration, source } = handler;
    if (kind !== declaration.kind) continue;
    for (const options of schedulesOf(registry.optionsFor(declaration).schedule))
      add(options, declaration.name, stepPin(kind), source, settings.input);
  }
  for (const { declaration, source } of registry.workflows.values()) {
    const { schedule, input } = declaration.options;
    for (const options of schedulesOf(schedule))
      add(options, declaration.name, workflowPin(registry.compile(declaration).graph), source, input);
  }
  return [...declared.values()];
}

/** What a worker of this build can fire, as the `subject` and `pin` columns of a schedule spell it. */
export function offeredPins(registry: Registry): Record<string, string> {
  return Object.fromEntries([
    ...[...registry.served.keys()].map((kind) => [subjectOf.kind(kind), kind]),
    ...registry.compileAll().map(({ graph }) => [subjectOf.workflow(graph.name), graph.defVersion]),
    ...declaredSchedules(registry).map(({ name, defVersion, revision }) => [
      subjectOf.schedule(name),
      `${defVersion}/${revision}`,
    ]),
  ]);
}
