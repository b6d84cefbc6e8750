import type { FinalRunState, Failure } from './run/run.js';
import type { StoredError } from './values/stored-error.js';

/** Something that happened to a step in this process. It never holds a payload. */
export interface StepEvent {
  /** `step.failed` is an attempt that will be retried; `step.discarded` is a step that has failed for good. */
  readonly type:
    | 'step.started'
    | 'step.completed'
    | 'step.failed'
    | 'step.discarded'
    | 'step.cancelled'
    | 'step.reclaimed';
  readonly runId: string;
  readonly stepId: string;
  readonly nodeId: string | null;
  readonly kind: string;
  readonly queue: string;
  readonly attempt: number;
  /** Milliseconds from when the step was due until its handler began, on `step.started`. */
  readonly waited?: number;
  /** Milliseconds that the handler ran, on the events that end an attempt. */
  readonly duration?: number;
  readonly error?: StoredError;
}

/** A run that this process brought to its end. */
export interface RunEndEvent {
  readonly type: `run.${FinalRunState}`;
  readonly runId: string;
  /** The workflow's name, or a plain job's kind. */
  readonly name: string;
  readonly error?: Failure;
}

export type LifecycleEvent = StepEvent | RunEndEvent;

export class Emitter<T> {
  readonly #listeners = new Set<(value: T) => void>();

  constructor(private readonly onListenerError: (error: unknown) => void) {}

  /** Lets a hot path skip making values that nobody would see. */
  get isHeard(): boolean {
    return this.#listeners.size > 0;
  }

  /** Gives the function that ends the subscription. */
  subscribe(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  emit(value: T): void {
    for (const listener of this.#listeners) {
      try {
        listener(value);
      } catch (error) {
        this.onListenerError(error);
      }
    }
  }
}
