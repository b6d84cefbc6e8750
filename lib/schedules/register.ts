import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Registry } from '../registry/registry.js';
import type { Runtime } from '../runtime/runtime.js';
import { lockSchedules, repinWorkflow, subjectsInUse, writeSchedules } from '../store/schedules.js';
import { DefinitionError } from '../values/errors.js';
import { decode, encode, NOTHING, type Json } from '../values/payload.js';
import { parseWith } from '../values/schema.js';
import { messageOf } from '../values/text.js';
import { declaredSchedules, subjectOf, workflowPin, type DeclaredSchedule } from './declared.js';
import type { Pin } from './schedule.js';
import { firstSlot } from './slots.js';

/** Checks a schedule's input, and gives what a run stores: a step's as it is, a workflow's as its schema made it. */
export async function runInput(
  { workflow }: Pick<Pin, 'workflow'>,
  input: Json,
  schema?: StandardSchemaV1,
): Promise<Json> {
  if (!schema) return input;
  const parsed = await parseWith(schema, decode(input), 'schedule.input');
  return workflow === null ? input : encode(parsed, 'schedule.input');
}

/** This build's schedules, or a DefinitionError if the input of one could never make a run. */
export function checkedSchedules(registry: Registry): Promise<(DeclaredSchedule & { parsedInput: Json })[]> {
  return Promise.all(
    declaredSchedules(registry).map(async (schedule) => {
      const parsedInput = await runInput(schedule, schedule.input, schedule.schema).catch(
        (cause: unknown) => {
          throw new DefinitionError(
            `Schedule "${schedule.name}" of ${schedule.source}: ${messageOf(cause)}`,
            { cause },
          );
        },
      );
      return { ...schedule, parsedInput: schedule.workflow === null ? NOTHING : parsedInput };
    }),
  );
}

/**
 * Pins every schedule that this build has a version of to that version. The worker must have joined first,
 * or another would find the new pins unmatched and heal them back.
 */
export async function registerSchedules(runtime: Runtime): Promise<void> {
  const { db, registry, hints } = runtime;
  const subjects = await subjectsInUse(db, [...registry.workflows.keys()].map(subjectOf.workflow));
  subjects.push(...declaredSchedules(registry).map(({ name }) => subjectOf.schedule(name)));
  if (subjects.length === 0) return;
  await pinHere(runtime, new Set(subjects), false);
  const news = runtime.news();
  news.addDue('schedule');
  hints.publish(news);
}

/** Takes over those schedules of the given subjects that no live worker matches, and says how many. */
export function healPins(runtime: Runtime, subjects: readonly string[]): Promise<number> {
  return pinHere(runtime, new Set(subjects), true);
}

async function pinHere(
  { db, registry, clock }: Runtime,
  subjects: Set<string>,
  onlyStale: boolean,
): Promise<number> {
  const declared = (await checkedSchedules(registry)).filter(({ name }) =>
    subjects.has(subjectOf.schedule(name)),
  );
  return db.transaction(async (session) => {
    const found = await lockSchedules(
      session,
      declared.map(({ name }) => name),
    );
    const stored = new Map(found.map((schedule) => [schedule.name, schedule]));
    const writes = declared
      .filter(({ name }) => !onlyStale || stored.get(name)?.matched === false)
      .map((schedule) => ({
        ...schedule,
        nextFireAt: firstSlot(schedule, clock.now(), stored.get(schedule.name)),
      }));
    if (writes.length > 0) await writeSchedules(session, writes);
    let pinned = writes.length;
    for (const { graph } of registry.compileAll()) {
      const subject = subjectOf.workflow(graph.name);
      if (subjects.has(subject))
        pinned += await repinWorkflow(session, subject, workflowPin(graph), onlyStale);
    }
    return pinned;
  });
}
