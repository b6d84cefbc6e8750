import { setTimeout as pause } from 'node:timers/promises';
import { COMMIT } from '../support/proxy.js';
import type { Fleet, Member } from './fleet.js';
import type { Random } from './random.js';

interface Fault {
  weight: number;
  /**
   * Its sort then rests for this many times as long as it took. On a busy machine a start is slow, and a fleet
   * that is always starting does no work to check.
   */
  rest?: number;
  /** Resolves once the fault is over, to false if it found nothing to strike. */
  strike(victim: Member, fleet: Fleet, random: Random): Promise<boolean | void>;
}

/** The engine names the statements that it prepares. */
const STATEMENT = /cyclone_\w+\0/;

const dropReply = (request: RegExp) => (victim: Member) =>
  victim.proxy.dropReply(request, { signal: AbortSignal.timeout(1000) });

const replace = (signal: 'SIGKILL' | 'SIGTERM') => async (victim: Member) => {
  await victim.stop(signal);
  await victim.start();
};

export const FAULTS = {
  SIGKILL: { weight: 7, rest: 1, strike: replace('SIGKILL') },
  'rolling restart': { weight: 4, rest: 3, strike: replace('SIGTERM') },
  'SIGSTOP past the lease': {
    weight: 7,
    async strike(victim, { options: { lease } }, random) {
      victim.process.kill('SIGSTOP');
      await pause(random.between(lease + 100, lease * 2));
      victim.process.kill('SIGCONT');
    },
  },
  'black hole': {
    weight: 9,
    async strike({ proxy }, { options: { lease } }, random) {
      const deliversLate = random.oneIn(2);
      proxy.blackHole();
      await pause(random.between(100, lease * 2));
      if (deliversLate) proxy.heal();
      else proxy.reset();
    },
  },
  'dropped COMMIT reply': { weight: 26, strike: dropReply(COMMIT) },
  'dropped statement reply': { weight: 23, strike: dropReply(STATEMENT) },
  'terminated backends': {
    weight: 22,
    async strike(_, fleet) {
      const ended = fleet.number(`
        SELECT count(pg_terminate_backend(pid)) FROM (
          SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
          ORDER BY state = 'idle', state_change DESC LIMIT 4) busiest`);
      return (await ended.catch(() => 0)) > 0;
    },
  },
  'PostgreSQL immediate restart': {
    weight: 2,
    rest: 10,
    strike: (_, fleet) => fleet.server.restart('immediate'),
  },
} satisfies Record<string, Fault>;

/** Starts faults, which overlap, and counts those that struck. */
export class Saboteur {
  readonly counts: Record<string, number> = {};
  private readonly restsUntil = new Map<string, number>();
  private readonly underWay = new Set<Promise<void>>();

  constructor(
    private readonly fleet: Fleet,
    private readonly random: Random,
  ) {}

  get total(): number {
    return Object.values(this.counts).reduce((sum, count) => sum + count, 0);
  }

  /** The sorts of fault that have yet to strike. */
  get untried(): (keyof typeof FAULTS)[] {
    return (Object.keys(FAULTS) as (keyof typeof FAULTS)[]).filter((name) => !(name in this.counts));
  }

  strike(): void {
    const { fleet, random } = this;
    // Favours a sort that has not struck, so that a short run has them all.
    const name = (random.oneIn(2) && this.untried.at(-1)) || random.weighted(FAULTS);
    const free = fleet.members.filter(({ busy }) => !busy);
    const start = performance.now();
    if (free.length === 0 || start < (this.restsUntil.get(name) ?? 0)) return;
    const victim = random.pick(free);
    victim.busy = true;
    const fault: Fault = FAULTS[name];
    if (fault.rest) this.restsUntil.set(name, Infinity);
    const striking = fault
      .strike(victim, fleet, random)
      .then(
        (struck) => {
          if (struck !== false) this.counts[name] = (this.counts[name] ?? 0) + 1;
        },
        (error: unknown) => void fleet.incidents.push(`${name}: ${String(error)}`),
      )
      .finally(() => {
        victim.busy = false;
        const end = performance.now();
        if (fault.rest) this.restsUntil.set(name, end + (end - start) * fault.rest);
        this.underWay.delete(striking);
      });
    this.underWay.add(striking);
  }

  async whenOver(): Promise<void> {
    await Promise.all(this.underWay);
  }
}
