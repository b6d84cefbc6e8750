import type { CheckOptions, CheckReport } from '../deploy/check/report.js';
import { Kinds } from '../deploy/kinds.js';
import { Workers } from '../deploy/workers.js';
import type { InputOf, OutputOf, StepTarget } from '../graph/step.js';
import type { WorkflowInput, WorkflowResult, WorkflowTarget } from '../graph/workflow.js';
import { InvalidArgumentError } from '../values/errors.js';
import { parseId } from '../values/ids.js';
import { show } from '../values/text.js';
import { purgeTerminalRuns, type PurgeOptions, type PurgeResult } from './actions/purge.js';
import type { CallOptions } from './call-options.js';
import type { Health } from './operations/health.js';
import { Queues } from './operations/queues.js';
import { Schedules } from './operations/schedules.js';
import { Stats } from './operations/stats.js';
import { produce } from './produce.js';
import { find, type FindOptions } from './queries/find.js';
import { RunHandle } from './run-handle.js';
import { Runs } from './runs.js';
import type { ClientServices } from './services.js';

/** The input may be left out where the step or the workflow takes none. */
export type Arguments<Input> = undefined extends Input
  ? [input?: Input, options?: CallOptions<Input>]
  : [input: Input, options?: CallOptions<Input>];

const first = <T>(items: T[]): T => items[0]!;

/**
 * Makes runs, finds them and controls them. Inject it anywhere.
 *
 * @example
 * constructor(private readonly cyclone: CycloneClient) {}
 *
 * async place(order: Order) {
 *   const run = await this.cyclone.submit(Checkout, order);
 *   return run.id;
 * }
 */
export class CycloneClient {
  /** Throughput and failures over time. */
  readonly stats: Stats;
  /** The work left of each kind, and retirement. */
  readonly kinds: Kinds;
  /** The live workers. */
  readonly workers: Workers;
  readonly queues: Queues;
  /** Cron schedules, from decorators and made at run time. */
  readonly schedules: Schedules;
  /** Lists, counts and controls runs by a filter. */
  readonly runs: Runs;
  readonly #services: ClientServices;

  /** @internal */
  constructor(services: ClientServices) {
    this.#services = services;
    this.runs = new Runs(services);
    this.schedules = new Schedules(services);
    this.queues = new Queues(services);
    this.kinds = new Kinds(() => services.open());
    this.workers = new Workers(() => services.open());
    this.stats = new Stats(services);
  }

  /** Makes a run of one step. It resolves once that is committed, or written to `tx`. */
  enqueue<S extends StepTarget>(
    step: S,
    ...[input, options = {}]: Arguments<InputOf<S>>
  ): Promise<RunHandle<OutputOf<S>>> {
    return produce<OutputOf<S>>(this.#services, { step }, [input], options).then(first);
  }

  /** Makes a job for each input, all or none, and gives their handles in order. */
  enqueueMany<S extends StepTarget>(
    step: S,
    inputs: readonly InputOf<S>[],
    options: CallOptions<InputOf<S>> = {},
  ): Promise<RunHandle<OutputOf<S>>[]> {
    return produce(this.#services, { step }, inputs, options);
  }

  /** Makes a run of a workflow. The run keeps this graph, whatever is deployed later. */
  submit<W extends WorkflowTarget>(
    workflow: W,
    ...[input, options = {}]: Arguments<WorkflowInput<W>>
  ): Promise<RunHandle<WorkflowResult<W>>> {
    return produce<WorkflowResult<W>>(this.#services, { workflow }, [input], options).then(first);
  }

  /** Makes a run for each input, all or none, and gives their handles in order. */
  submitMany<W extends WorkflowTarget>(
    workflow: W,
    inputs: readonly WorkflowInput<W>[],
    options: CallOptions<WorkflowInput<W>> = {},
  ): Promise<RunHandle<WorkflowResult<W>>[]> {
    return produce(this.#services, { workflow }, inputs, options);
  }

  /** A handle for a run. It reads nothing, so an unknown id shows at the handle's first use. */
  run<Result = unknown>(id: string): RunHandle<Result> {
    const parsed = parseId(id);
    if (parsed === undefined) throw new InvalidArgumentError(`${show(id)} is not a run's id. Ids are UUIDs.`);
    return new RunHandle(this.#services, parsed, false);
  }

  /**
   * Deletes finished runs with their steps and children, in small batches. Workers do this by `retention`.
   *
   * @example
   * await cyclone.purgeTerminalRuns({ olderThan: '90d', states: ['failed'] });
   */
  purgeTerminalRuns(options: PurgeOptions): Promise<PurgeResult> {
    return purgeTerminalRuns(this.#services, options);
  }

  /** The latest run that was made with a key, finished or not. Undefined if there is none. */
  find<S extends StepTarget>(step: S, options: FindOptions): Promise<RunHandle<OutputOf<S>> | undefined>;
  find<W extends WorkflowTarget>(
    workflow: W,
    options: FindOptions,
  ): Promise<RunHandle<WorkflowResult<W>> | undefined>;
  find(target: StepTarget | WorkflowTarget, options: FindOptions): Promise<RunHandle | undefined> {
    return find(this.#services, target, options);
  }

  /** How this process and its database stand. It never rejects, and answers within about two seconds. */
  health(): Promise<Health> {
    return this.#services.health.run();
  }

  /** Starts the worker, where `autoStart` is off or after `drain`. Throws ProducerOnlyError if there is none. */
  start(): Promise<void> {
    return this.#services.lifecycle.start();
  }

  /** Stops the worker once its running handlers have finished. Producing goes on working. */
  drain(): Promise<void> {
    return this.#services.lifecycle.drain();
  }

  /**
   * Compares this build with the live database, and says what deploying it would lose or strand. It only reads.
   *
   * @example
   * const { ok, findings } = await cyclone.check({ servedElsewhere: ['billing.*'] });
   */
  check(options: CheckOptions = {}): Promise<CheckReport> {
    return this.#services.lifecycle.check(options);
  }

  /** Applies pending migrations. It is safe to call again, and from many replicas at once. */
  migrate(): Promise<void> {
    return this.#services.lifecycle.migrate();
  }
}
