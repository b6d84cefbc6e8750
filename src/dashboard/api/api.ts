import type { CycloneClient } from '../../../lib/client/cyclone-client.js';
import type { Redact } from '../options.js';
import { FleetApi } from './fleet.api.js';
import { Presenter } from './presenter.js';
import { RunsApi } from './runs.api.js';

/** The routes below `api/`, by name. The page takes its types from here. */
export class Api {
  /** For GET. */
  readonly reads;
  /** For POST. A read-only dashboard refuses them all. */
  readonly actions;
  readonly afterAction: () => void;

  constructor(client: CycloneClient, redact?: Redact) {
    const presenter = new Presenter(redact);
    const runs = new RunsApi(client, presenter);
    const fleet = new FleetApi(client, presenter);
    const { attention, throughput, queues, kinds, workers, schedules } = fleet;
    const { changeQueue: queue, changeSchedule: schedule, changeKind: kind, trigger } = fleet;
    const { list, describe, payloads, steps, preview, control, signal, bulk } = runs;
    this.reads = {
      attention,
      throughput,
      queues,
      kinds,
      workers,
      schedules,
      runs: list,
      run: describe,
      payloads,
      steps,
      preview,
    };
    this.actions = { control, signal, bulk, queue, schedule, trigger, kind };
    this.afterAction = () => fleet.forget();
  }
}
