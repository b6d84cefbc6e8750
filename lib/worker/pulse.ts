import { UnservedAlarm } from '../deploy/unserved-alarm.js';
import { Loop } from '../runtime/loop.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Sql } from '../store/sql.js';
import { survey } from '../store/steps/survey.js';
import type { Backlog } from './backlog.js';

const IDLE_INTERVAL = 500;
const BUSY_INTERVAL = 250;
/** Dead rows under an old snapshot make a survey slow. It then comes less often, to keep its share of time small. */
const REST_FACTOR = 15;
const MAX_REST = 900;

/** Background work that wants to know when it is next due. */
export interface Sleeper {
  readonly nextDue: Sql;
  wakeAt(time: number): void;
}

/** The worker's poll. It alone would keep everything moving; hints only make things sooner. */
export class Pulse {
  readonly loop: Loop;
  #restUntil = 0;

  constructor(runtime: Runtime, backlog: Backlog, sleepers: readonly Sleeper[], onSurvey: () => void) {
    const questions = sleepers.map(({ nextDue }) => nextDue);
    const alarm = new UnservedAlarm(runtime);
    let lastDuration = 0;
    this.loop = new Loop('Polling', runtime.log, async () => {
      const askedAt = performance.now();
      const hints = backlog.hints;
      this.#restUntil = askedAt + Math.min(lastDuration * REST_FACTOR, MAX_REST);
      const found = await survey(runtime.db, questions);
      const duration = performance.now() - askedAt;
      // One slow answer is more likely a busy moment than a slow survey.
      const rest = Math.min(Math.min(duration, lastDuration) * REST_FACTOR, MAX_REST);
      lastDuration = duration;
      this.#restUntil = askedAt + rest;
      runtime.clock.observe(found.now, askedAt);
      backlog.observe(found, hints);
      found.dueTimes.forEach((time, index) => time !== null && sleepers[index]!.wakeAt(time));
      onSurvey();
      void alarm.observe(found.heads);
      return Math.max(backlog.hasWork ? BUSY_INTERVAL : IDLE_INTERVAL, rest);
    });
  }

  soon(): void {
    this.loop.wake(this.#restUntil - performance.now());
  }
}
