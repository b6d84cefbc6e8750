import type { FinalRunState } from '../run/run.js';
import { readStatus, type RunStatus } from '../store/runs/read-status.js';
import { toPayload } from '../store/sql.js';
import {
  KeyConflictError,
  NoOutputError,
  RetryRefusedError,
  RunCancelledError,
  RunFailedError,
  RunNotFoundError,
} from '../values/errors.js';
import { checkOptions } from '../values/limits.js';
import { decode } from '../values/payload.js';
import {
  cancelEvent,
  controlRuns,
  type CancelOptions,
  type Control,
  type ControlResult,
} from './actions/control.js';
import { runNowAction, type RunNowOptions } from './actions/run-now.js';
import { sendSignal, type SignalOptions, type SignalResult } from './actions/signal.js';
import { describeRun, type DescribeOptions } from './queries/describe.js';
import type { RunDescription, StepDescription } from './queries/description.js';
import { listSteps, type StepsOptions } from './queries/list-steps.js';
import type { ClientServices } from './services.js';
import type { WaitOptions } from './waiting/run-waiters.js';
import { watchRun, type WatchOptions } from './waiting/watch.js';

/**
 * A run, by its id. It holds no state of the run, so it can be kept or made anew with `cyclone.run(id)`.
 *
 * @example
 * const run = await cyclone.submit(Checkout, order);
 * const parcel = await run.result({ timeout: '30s' });
 */
export class RunHandle<Result = unknown> {
  readonly #services: ClientServices;
  readonly #visible?: Promise<void>;

  /** @internal */
  constructor(
    services: ClientServices,
    readonly id: string,
    /** Whether a key made the call return a run that existed already. */
    readonly duplicate: boolean,
    visible?: Promise<void>,
  ) {
    this.#services = services;
    this.#visible = visible;
  }

  /** Waits for the end. Rejects with RunFailedError, RunCancelledError or NoOutputError. */
  async result(options: WaitOptions = {}): Promise<Result> {
    let status: RunStatus | undefined = await this.#ended(options);
    if (status.output === '') [status] = await readStatus(this.#services.runtime.calls, [this.id], true);
    if (!status) throw new RunNotFoundError(this.id);
    if (status.state === 'failed') throw new RunFailedError(this.id, status.failure!);
    if (status.state === 'cancelled') throw new RunCancelledError(this.id, status.failure?.message);
    if (status.missing === 'skipped') throw new NoOutputError(this.id, 'its result node was skipped');
    if (status.missing) throw new NoOutputError(this.id, 'its workflow returns no node');
    return decode(toPayload(status.output)) as Result;
  }

  /** Waits for any end, and gives the state. */
  async finished(options: WaitOptions = {}): Promise<FinalRunState> {
    return (await this.#ended(options)).state as FinalRunState;
  }

  /** The run and each of its nodes at one instant, with the reason that each waiting one waits. */
  describe(options: DescribeOptions = {}): Promise<RunDescription> {
    return describeRun(this.#services, this.id, options);
  }

  /**
   * The description now and after each change, ending with the final one.
   *
   * @example
   * for await (const { state, steps } of run.watch()) console.log(state, steps[0]?.progress);
   */
  watch(options: WatchOptions = {}): AsyncIterable<RunDescription> {
    return watchRun(this.#services, this.id, options, this.#visible);
  }

  /**
   * One page of the run's steps, children, fan-out items and compensations, with their inputs and outputs.
   *
   * @example
   * const failedItems = await run.steps({ node: 'reserve', state: 'discarded' });
   */
  steps(options: StepsOptions = {}): Promise<StepDescription[]> {
    return listSteps(this.#services, this.id, options);
  }

  /** Gives a `waitFor` its value. An early signal is kept; one that no wait can take throws SignalRefusedError. */
  signal(name: string, payload?: unknown, options: SignalOptions = {}): Promise<SignalResult> {
    return sendSignal(this.#services, this.id, name, payload, options);
  }

  /** Stops the run and its descendants, aborts their handlers, and compensates unless told not to. */
  async cancel(options: CancelOptions = {}): Promise<ControlResult> {
    return this.#control(cancelEvent(options));
  }

  /** Lets running steps finish and starts nothing new, in children too. */
  pause(): Promise<ControlResult> {
    return this.#control({ type: 'pause' });
  }

  resume(): Promise<ControlResult> {
    return this.#control({ type: 'resume' });
  }

  /** Resumes a failed run from its failed steps. Throws RetryRefusedError once it has compensated, or for a child. */
  async retry(): Promise<ControlResult> {
    const result = await this.#control({ type: 'retry' });
    if (result.outcome === 'compensated') {
      throw new RetryRefusedError(
        `Run ${this.id} has compensated, so its finished steps are undone. Submit a new run.`,
      );
    }
    if (result.outcome === 'kind-retired') {
      throw new RetryRefusedError(
        `Run ${this.id} needs a retired kind. Restore the kind and serve it, or submit a new run.`,
      );
    }
    if (result.outcome === 'key-conflict') {
      throw new KeyConflictError(
        `Run ${this.id} cannot be retried while another run holds its uniqueKey. Wait for that run, or cancel it.`,
      );
    }
    if (result.outcome === 'has-parent') {
      throw new RetryRefusedError(
        `Run ${this.id} is a child. Retry the run at the top, which resumes its children.`,
      );
    }
    return result;
  }

  /**
   * Ends the backoffs and delays of the run and its descendants. Sleeps, pauses, limits and sequences still hold.
   *
   * @example
   * const { changed } = await cyclone.run(id).runNow();
   */
  async runNow(options: RunNowOptions = {}): Promise<ControlResult> {
    checkOptions(options, ['includeDelayed'], 'options');
    return this.#control(runNowAction(options, { byId: true }));
  }

  async #ended(options: WaitOptions): Promise<RunStatus> {
    const { lifecycle, waiters } = this.#services;
    if (!lifecycle.isOpen) await lifecycle.open();
    const wait = (): Promise<RunStatus> => waiters.wait(this.id, options, this.#visible);
    return lifecycle.driver?.aroundWait(this.id, wait) ?? wait();
  }

  async #control(event: Control): Promise<ControlResult> {
    const [result] = await controlRuns(await this.#services.open(), [this.id], event);
    if (!result) throw new RunNotFoundError(this.id);
    return result;
  }
}
