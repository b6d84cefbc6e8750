import { waitAtMost } from '../../runtime/loop.js';
import type { Runtime } from '../../runtime/runtime.js';
import { readUnservedWork, type UnservedWork } from '../../store/queries/unserved-work.js';
import { readTime } from '../../store/steps/survey.js';
import { messageOf } from '../../values/text.js';
import { counted } from '../../values/wording.js';

/** `off`: this process does not do that now, as a producer or a drained worker does not. */
export type PartStatus = 'up' | 'down' | 'off';

/**
 * How this process stands.
 *
 * @example
 * const { status, problems } = await cyclone.health();
 */
export interface Health {
  /** `down`: it has no database or no lease, so it cannot work. `degraded`: it works, but see `problems`. */
  readonly status: 'up' | 'degraded' | 'down';
  /** A sentence for each thing that is wrong. */
  readonly problems: readonly string[];
  readonly database: 'up' | 'down';
  /** The connection for wake-ups. Without it work goes on, by polling. */
  readonly listener: PartStatus;
  readonly lease: PartStatus;
  /** Each scanner of a running worker, by name. */
  readonly scanners: Readonly<Record<string, 'up' | 'down'>>;
  /** Steps that are ready, and that no worker of the whole fleet serves. Each count stops at 1,000. */
  readonly unserved: readonly UnservedWork[];
}

/** What a health check looks at in an engine. */
export interface Vitals {
  readonly worker?: {
    readonly membership: { holdsAt(now: number): boolean };
  };
  readonly scanners: readonly { readonly name: string; readonly loop: { readonly failures: number } }[];
  open(): Promise<void>;
}

/** Milliseconds that a check waits for the database. */
const PATIENCE = 2000;
/** A pass that fails once, say on a lock, is tried again within moments. */
const MAX_FAILURES = 3;

/** A probe comes often, and should cost the same however long the backlog is. */
const MAX_COUNTED = 1000;

interface Probe {
  /** Why the database is not known to be up. */
  fault?: string;
  unserved?: readonly UnservedWork[];
}

export class HealthCheck {
  /** Checks share a probe, so that they do not pile up on a database that has gone silent. */
  #pending?: { readonly probe: Probe; readonly done: Promise<void> };

  constructor(
    private readonly runtime: Runtime,
    private readonly engine: Vitals,
  ) {}

  async run(): Promise<Health> {
    if (!this.#pending) {
      const probe = { fault: `PostgreSQL gave no answer within ${PATIENCE} ms.` };
      this.#pending = { probe, done: this.#fill(probe).finally(() => (this.#pending = undefined)) };
    }
    const { probe, done } = this.#pending;
    await waitAtMost(PATIENCE, done);
    return this.#judge(probe);
  }

  async #fill(probe: Probe): Promise<void> {
    try {
      await this.engine.open();
      await readTime(this.runtime.db);
      probe.fault = undefined;
      probe.unserved = await readUnservedWork(this.runtime.db, { upTo: MAX_COUNTED });
    } catch (error) {
      probe.fault = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    }
  }

  #judge({ fault, unserved }: Probe): Health {
    const { worker, scanners } = this.engine;
    const lease = worker ? upIf(worker.membership.holdsAt(performance.now())) : 'off';
    const listener = worker && !this.runtime.hints.pollsOnly ? upIf(this.runtime.hints.isListening) : 'off';
    const failing = scanners.filter(({ loop }) => loop.failures >= MAX_FAILURES);
    const problems = [
      fault !== undefined && `The database cannot be used: ${fault}`,
      lease === 'down' && 'The worker has no lease, so it runs nothing.',
      listener === 'down' && 'The connection for wake-ups is down, so new work waits for the next poll.',
      ...failing.map(({ name }) => `The ${name} scanner keeps failing. The log has the cause.`),
      fault === undefined && !unserved && 'The database was too slow to say whether any work is unserved.',
      ...(unserved ?? []).map(
        ({ kind, queue, steps }) =>
          `No worker serves kind "${kind}" in queue "${queue}" (${counted(steps, 'step')}${steps < MAX_COUNTED ? '' : ' or more'}).`,
      ),
    ].filter((problem) => problem !== false);
    const canWork = fault === undefined && lease !== 'down';
    return {
      status: canWork && problems.length > 0 ? 'degraded' : upIf(canWork),
      problems,
      database: upIf(fault === undefined),
      listener,
      lease,
      scanners: Object.fromEntries(
        scanners.map((scanner) => [scanner.name, upIf(!failing.includes(scanner))]),
      ),
      unserved: unserved ?? [],
    };
  }
}

function upIf(condition: boolean): 'up' | 'down' {
  return condition ? 'up' : 'down';
}
