import { checkCron } from '../values/cron.js';
import { InvalidArgumentError } from '../values/errors.js';
import { checkChoice, checkName, checkOptions } from '../values/limits.js';
import { encode } from '../values/payload.js';

/**
 * When a step or a workflow runs by itself.
 *
 * @example
 * const schedule: ScheduleOptions = { cron: '0 9 * * 1-5', timezone: 'Europe/Paris', overlap: 'skip' };
 */
export interface ScheduleOptions<I = unknown> {
  /** Defaults to the name of the step or workflow. Several schedules on one need a name each. */
  readonly name?: string;
  /** Five fields, or six with seconds first. */
  readonly cron: string;
  /** An IANA name. Default `'UTC'`. */
  readonly timezone?: string;
  readonly input?: I;
  /** What a slot does while the previous run is unfinished. Default `'allow'`. */
  readonly overlap?: 'allow' | 'skip' | 'queue';
  /** Which of the slots that passed with no worker still fire. Default `'latest'`. */
  readonly missed?: 'latest' | 'all' | 'skip';
}

export type Schedules<I = unknown> = ScheduleOptions<I> | readonly ScheduleOptions<I>[];

export function schedulesOf(schedules: Schedules | undefined): ScheduleOptions[] {
  return schedules === undefined ? [] : [schedules].flat();
}

export function checkSchedule(schedule: ScheduleOptions): void {
  checkOptions(schedule, ['name', 'cron', 'timezone', 'input', 'overlap', 'missed'], 'schedule');
  const { name, cron, timezone = 'UTC', input, overlap = 'allow', missed = 'latest' } = schedule;
  if (name !== undefined) checkName(name, 'schedule.name');
  checkCron(cron, checkName(timezone, 'schedule.timezone'));
  checkChoice(overlap, ['allow', 'skip', 'queue'], 'schedule.overlap');
  checkChoice(missed, ['latest', 'all', 'skip'], 'schedule.missed');
  encode(input, 'schedule.input');
}

export function checkSchedules(schedules: Schedules | undefined): void {
  const all = schedulesOf(schedules);
  all.forEach(checkSchedule);
  if (new Set(all.map(({ name }) => name)).size < all.length) {
    throw new InvalidArgumentError('two schedules have the same name, or none. Give each its own "name".');
  }
}
