import { checkSchedule, type ScheduleOptions } from '../../graph/schedule-options.js';
import type { InputOf, StepTarget } from '../../graph/step.js';
import type { WorkflowInput, WorkflowTarget } from '../../graph/workflow.js';
import { timingOf } from '../../schedules/declared.js';
import { runInput } from '../../schedules/register.js';
import { busyAmong, runMaker } from '../../schedules/runs.js';
import { firstSlot } from '../../schedules/slots.js';
import type { Session } from '../../store/connection/session.js';
import { retiredAmong } from '../../store/fleet/retirement.js';
import {
  deleteSchedule,
  lockSchedules,
  pauseSchedule,
  readSchedules,
  resumeSchedule,
  saveCursors,
  writeSchedules,
  type ObservedSchedule,
} from '../../store/schedules.js';
import { nextSlot } from '../../values/cron.js';
import { InvalidArgumentError, KindRetiredError, ScheduleNotFoundError } from '../../values/errors.js';
import { checkName, checkOptions } from '../../values/limits.js';
import { encode, NOTHING } from '../../values/payload.js';
import { RunHandle } from '../run-handle.js';
import type { ClientServices } from '../services.js';
import { callOf } from '../writer.js';
import { infoOf, type ScheduleInfo } from './schedule-info.js';
import { resolveScheduleTarget } from './schedule-target.js';

export type TargetInput<T> = T extends string
  ? unknown
  : T extends StepTarget
    ? InputOf<T>
    : T extends WorkflowTarget
      ? WorkflowInput<T>
      : never;

const NAME = "A schedule's name";

/**
 * Lists and controls schedules, and makes them at run time.
 *
 * @example
 * await cyclone.schedules.upsert(`digest:${user.id}`, SendDigest, { cron: '0 8 * * *', input: user });
 */
export class Schedules {
  readonly #services: ClientServices;

  /** @internal */
  constructor(services: ClientServices) {
    this.#services = services;
  }

  /** Every schedule, by name. */
  async list(): Promise<ScheduleInfo[]> {
    const { calls } = await this.#services.open();
    return (await readSchedules(calls)).map(infoOf);
  }

  /** Makes a schedule or replaces its settings. A pause stays, and so does the cursor of an unchanged pattern. */
  async upsert<T extends StepTarget | WorkflowTarget>(
    name: string,
    target: T,
    options: Omit<ScheduleOptions<TargetInput<T>>, 'name'>,
  ): Promise<ScheduleInfo> {
    const { runtime, lifecycle } = this.#services;
    checkName(name, NAME);
    checkOptions(options, ['cron', 'timezone', 'input', 'overlap', 'missed'], 'options');
    checkSchedule(options);
    const timing = timingOf(options);
    const input = encode(options.input, 'schedule.input', runtime.settings.maxPayloadBytes);
    await lifecycle.open();
    const { pin, schema } = await resolveScheduleTarget(this.#services, target);
    const checked = await runInput(pin, input, schema);
    const parsedInput = pin.workflow === null ? NOTHING : checked;
    const written = await this.#locked(name, async (session, before) => {
      if (before) refuseIfDeclared(before, 'Change the decorator, or use another name.');
      const retired = await retiredAmong(session, pin.kinds);
      if (retired.length > 0) throw new KindRetiredError(retired);
      const keepsPin = before?.matched && pin.workflow !== null && before.workflow === pin.workflow;
      const nextFireAt = firstSlot(timing, runtime.clock.now(), before);
      await writeSchedules(session, [
        { ...(keepsPin ? before : pin), ...timing, name, input, parsedInput, revision: null, nextFireAt },
      ]);
      return (await readSchedules(session, [name]))[0]!;
    });
    this.#announce(written.nextFireAt);
    return infoOf(written);
  }

  /** Stops firing until `resume`, whatever is deployed meanwhile. False if it was paused already. */
  pause(name: string): Promise<boolean> {
    return this.#existing(name, async (session, { pausedAt }) => {
      if (pausedAt === null) await pauseSchedule(session, name);
      return pausedAt === null;
    });
  }

  /** Goes on from the next slot: those of the pause never fire. False if it was not paused. */
  async resume(name: string): Promise<boolean> {
    const next = await this.#existing(name, async (session, { cron, timezone, pausedAt, nextFireAt }) => {
      if (pausedAt === null) return undefined;
      const slot = Math.max(nextFireAt, nextSlot(cron, timezone, this.#services.runtime.clock.now()));
      await resumeSchedule(session, name, slot);
      return slot;
    });
    if (next !== undefined) this.#announce(next);
    return next !== undefined;
  }

  /**
   * Makes a run now, even during a pause, and leaves the slots as they are. It obeys `overlap`: under `'skip'`,
   * an unfinished run is given back as a duplicate.
   */
  async trigger(name: string): Promise<RunHandle> {
    const { runtime, writer, targets, lifecycle } = this.#services;
    await lifecycle.open();
    await targets.learn();
    const { runId, call } = await this.#existing(name, async (session, schedule) => {
      if ((await busyAmong(session, [schedule])).size > 0)
        return { runId: schedule.lastRunId!, call: undefined };
      const run = (await runMaker(runtime, session, schedule))(runtime.clock.now());
      const made = callOf([run], schedule.kinds);
      await writer.writeIn(session, made);
      await saveCursors(session, [{ ...schedule, lastRunId: run.runId }]);
      return { runId: run.runId, call: made };
    });
    if (call) runtime.hints.publish(writer.newsOf(call));
    return new RunHandle(this.#services, runId, call === undefined);
  }

  /** Removes a run-time or orphaned schedule, and leaves its runs. False if there was none. */
  delete(name: string): Promise<boolean> {
    return this.#locked(name, async (session, schedule) => {
      if (!schedule) return false;
      refuseIfDeclared(schedule, 'Pause it, or deploy without the decorator and then delete it.');
      await deleteSchedule(session, name);
      return true;
    });
  }

  #existing<T>(name: string, work: (session: Session, schedule: ObservedSchedule) => Promise<T>): Promise<T> {
    return this.#locked(name, (session, schedule) => {
      if (!schedule) throw new ScheduleNotFoundError(name);
      return work(session, schedule);
    });
  }

  async #locked<T>(
    name: string,
    work: (session: Session, schedule?: ObservedSchedule) => Promise<T>,
  ): Promise<T> {
    checkName(name, NAME);
    const { calls, clock } = await this.#services.open();
    if (clock.isDoubtful) await clock.read(calls);
    return calls.transaction(async (session) => work(session, (await lockSchedules(session, [name]))[0]));
  }

  #announce(slot: number): void {
    const { runtime } = this.#services;
    const news = runtime.news();
    news.addDue('schedule', slot);
    runtime.hints.publish(news);
  }
}

function refuseIfDeclared({ name, revision, known }: ObservedSchedule, advice: string): void {
  if (revision === null || !known) return;
  throw new InvalidArgumentError(
    `Schedule "${name}" comes from a decorator that a live worker has. ${advice}`,
  );
}
