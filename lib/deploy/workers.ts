import type { Runtime } from '../runtime/runtime.js';
import { readLiveWorkers } from '../store/fleet/live-workers.js';

/** A worker whose lease stands. */
export interface WorkerInfo {
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  /** The module's `build` option. */
  readonly build: string | null;
  /** The newest migration that its build knows. */
  readonly schemaVersion: number;
  readonly kinds: readonly string[];
  /** Null: every queue. */
  readonly queues: readonly string[] | null;
  readonly features: readonly string[];
  /** Workflow name to def_version. */
  readonly workflows: Readonly<Record<string, string>>;
  readonly startedAt: Date;
  readonly heartbeatAt: Date;
}

/**
 * The fleet, as the database knows it.
 *
 * @example
 * const builds = new Set((await cyclone.workers.list()).map(({ build }) => build));
 */
export class Workers {
  readonly #open: () => Promise<Runtime>;

  /** @internal */
  constructor(open: () => Promise<Runtime>) {
    this.#open = open;
  }

  /** Live workers, oldest first. */
  async list(): Promise<WorkerInfo[]> {
    const { calls } = await this.#open();
    return (await readLiveWorkers(calls)).map((worker) => ({
      ...worker,
      startedAt: new Date(worker.startedAt),
      heartbeatAt: new Date(worker.heartbeatAt),
    }));
  }
}

export function describeWorker({
  id,
  host,
  pid,
  build,
}: Pick<WorkerInfo, 'id' | 'host' | 'pid' | 'build'>): string {
  return `worker ${id} (${host}, pid ${pid}${build === null ? '' : `, build ${build}`})`;
}
