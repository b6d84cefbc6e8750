import { checkKind } from '../graph/kind.js';
import { resolveStep, type StepTarget } from '../graph/step.js';
import { kindOfStep } from '../registry/registry.js';
import type { Runtime } from '../runtime/runtime.js';
import { isLockTimeout } from '../store/connection/failures.js';
import type { Session } from '../store/connection/session.js';
import {
  countFailedRuns,
  readKindUsage,
  sampleUnfinishedRuns,
  schedulesByKind,
  type KindCounts,
} from '../store/fleet/kind-usage.js';
import {
  holdProducers,
  markRetired,
  PRODUCER_LOCK_TIMEOUT,
  unmarkRetired,
} from '../store/fleet/retirement.js';
import { toDate } from '../values/date.js';
import { KindInUseError, UnknownKindError } from '../values/errors.js';
import { counted, quoted } from '../values/wording.js';
import { SAMPLES } from './check/report.js';
import { lockPatiently } from './lock-patiently.js';

/** What still needs a kind, and who serves it. */
export interface KindInfo extends KindCounts {
  /** Failed runs that would need it if they were retried. */
  readonly failed: number;
  /** The schedules that make work of it, paused ones included. */
  readonly schedules: readonly string[];
  readonly retired: boolean;
  readonly retiredAt: Date | null;
  /** Nothing unfinished or scheduled needs it. */
  readonly safeToRetire: boolean;
}

export interface RetireResult {
  readonly kind: string;
  /** False if it was retired already. */
  readonly changed: boolean;
  /** Failed runs that cannot be retried while it is retired. */
  readonly failed: number;
  readonly warnings: readonly string[];
}

export interface RestoreResult {
  readonly kind: string;
  /** False if it was not retired. */
  readonly changed: boolean;
}

const PATIENCE = 15_000;

/**
 * The kinds that this database knows, and the safe way to stop serving one.
 *
 * @example
 * await cyclone.kinds.retire('import@v1'); // once this resolves, its handler can be deleted
 */
export class Kinds {
  readonly #open: () => Promise<Runtime>;

  /** @internal */
  constructor(open: () => Promise<Runtime>) {
    this.#open = open;
  }

  async list(): Promise<KindInfo[]> {
    const { calls } = await this.#open();
    return calls.transaction(listKinds, { freePlans: true, snapshot: true });
  }

  /** Proves that nothing unfinished or scheduled needs the kind and bars new work of it, or throws KindInUseError. */
  async retire(step: StepTarget): Promise<RetireResult> {
    const kind = kindNamed(step);
    const { calls, registry, log } = await this.#open();
    const known = (await this.list()).find((info) => info.kind === kind);
    if (!known && typeof step === 'string' && !registry.knows(kind)) throw new UnknownKindError(kind);
    // The usual refusal is found without holding anyone up.
    if (known && !known.safeToRetire)
      await calls.transaction((session) => proveUnused(session, kind), { freePlans: true });

    const retire = async (session: Session): Promise<boolean> => {
      await holdProducers(session);
      await proveUnused(session, kind);
      return markRetired(session, kind);
    };
    const changed = await lockPatiently(PATIENCE, () =>
      calls.transaction(retire, { freePlans: true, lockTimeout: PRODUCER_LOCK_TIMEOUT }),
    ).catch((error: unknown) => {
      if (!isLockTimeout(error)) throw error;
      throw new KindInUseError(
        kind,
        'an open transaction has made work that cannot be seen yet. Try again once it has ended.',
      );
    });

    const failed = known?.failed ?? 0;
    const warnings =
      failed > 0 ? [`${counted(failed, 'failed run')} cannot be retried while "${kind}" is retired.`] : [];
    for (const warning of warnings) log.warn(warning);
    return { kind, changed, failed, warnings };
  }

  /** Undoes a retirement. */
  async restore(step: StepTarget): Promise<RestoreResult> {
    const kind = kindNamed(step);
    const { calls } = await this.#open();
    return { kind, changed: await unmarkRetired(calls, kind) };
  }
}

const NO_WORK = {
  unfinished: 0,
  unreached: 0,
  pending: 0,
  scheduled: 0,
  available: 0,
  running: 0,
  paused: 0,
};

export async function listKinds(session: Session): Promise<KindInfo[]> {
  const usage = new Map((await readKindUsage(session)).map((row) => [row.kind, row]));
  const failed = await countFailedRuns(session);
  const scheduled = await schedulesByKind(session);
  return [...new Set([...usage.keys(), ...failed.keys(), ...scheduled.keys()])].toSorted().map((kind) => {
    const row = usage.get(kind) ?? { kind, ...NO_WORK, liveWorkers: 0, retiredAt: null };
    const schedules = scheduled.get(kind) ?? [];
    return {
      ...row,
      failed: failed.get(kind) ?? 0,
      schedules,
      retired: row.retiredAt !== null,
      retiredAt: toDate(row.retiredAt),
      safeToRetire: row.unfinished === 0 && schedules.length === 0,
    };
  });
}

async function proveUnused(session: Session, kind: string): Promise<void> {
  const schedules = (await schedulesByKind(session)).get(kind);
  if (schedules) {
    throw new KindInUseError(
      kind,
      `schedules make work of it: ${quoted(schedules)}. Move or delete them first.`,
    );
  }
  const runIds = await sampleUnfinishedRuns(session, kind, SAMPLES);
  if (runIds.length > 0) {
    throw new KindInUseError(
      kind,
      `unfinished runs need it, such as ${runIds.join(', ')}. Let them finish, or cancel them.`,
      runIds,
    );
  }
}

function kindNamed(step: StepTarget): string {
  return checkKind(kindOfStep(resolveStep(step)), 'kind');
}
