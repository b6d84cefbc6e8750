import type { Propagator } from '../options.js';
import { InvalidArgumentError } from '../values/errors.js';
import { decode, encode, type Json } from '../values/payload.js';

/** It is copied to every step of a run, so it has to stay small. */
const MAX_CONTEXT_BYTES = 64 * 1024;

/** What a run carries to all its steps and children, beside their inputs. */
export interface RunContext {
  metadata?: Record<string, unknown>;
  /** What each propagator captured, by its name. */
  carried?: Record<string, unknown>;
  /** The schedule's slot, in milliseconds. */
  scheduledFor?: number;
}

export function captureContext(
  propagators: readonly Pick<Propagator, 'name' | 'capture'>[],
  given: Omit<RunContext, 'carried'>,
): Json | null {
  const { metadata, scheduledFor } = given;
  if (
    metadata !== undefined &&
    (typeof metadata !== 'object' || metadata === null || Array.isArray(metadata))
  ) {
    throw new InvalidArgumentError('metadata must be an object, as in { requestId }.');
  }
  let carried: RunContext['carried'];
  for (const propagator of propagators) {
    const value = propagator.capture();
    if (value !== undefined) (carried ??= {})[propagator.name] = value;
  }
  if (metadata === undefined && carried === undefined && scheduledFor === undefined) return null;
  return encode({ metadata, carried, scheduledFor }, 'options', MAX_CONTEXT_BYTES);
}

export function decodeContext(context: Json | null): RunContext {
  return context === null ? {} : (decode(context) as RunContext);
}
