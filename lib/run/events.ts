import type { Json } from '../values/payload.js';
import type { StoredError } from '../values/stored-error.js';
import type { FinalStepState, Progress } from './run.js';

/** A step, an item, a child or a compensation has ended. */
export interface EndedEvent {
  readonly type: 'ended';
  readonly node: number;
  readonly item: number;
  readonly state: FinalStepState;
  /** Saves a read when the sender has it in hand. */
  readonly output?: Json;
  readonly error?: StoredError | null;
  /** Whether the child that ended had compensated. */
  readonly compensation?: Progress['compensation'];
}

export interface SignalEvent {
  readonly type: 'signal';
  readonly name: string;
  readonly payload: Json;
  readonly id?: string;
}

export interface CancelEvent {
  readonly type: 'cancel';
  readonly compensate: boolean;
  readonly reason?: string;
  readonly byParent?: true;
}

export type ControlEvent =
  | CancelEvent
  | { readonly type: 'pause' }
  | { readonly type: 'resume' }
  | { readonly type: 'retry'; readonly byParent?: true };

/** Everything that can happen to a run. Events wait in the inbox as JSON, so their shape is a stored format. */
export type RunEvent =
  | EndedEvent
  | SignalEvent
  | ControlEvent
  /** Time has passed. */
  | { readonly type: 'tick' }
  /** The run's turn in its sequence has come. */
  | { readonly type: 'admit' };

/** What a signal or a control event did. */
export type Reply =
  | 'applied'
  | 'already-finished'
  | 'already-ending'
  | 'already-paused'
  | 'not-paused'
  | 'not-failed'
  | 'compensated'
  | 'has-parent'
  | 'kind-retired'
  | 'duplicate'
  | 'unknown-signal'
  | 'no-wait-left';
