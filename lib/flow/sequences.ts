import type { Submission } from '../runtime/submission.js';
import { commit } from '../store/commit.js';
import type { Session } from '../store/session.js';
import { KindRetiredError } from '../values/errors.js';

const PREFIX = 'sequence:';

/** A run joins a sequence by having this as the `sequenceGate` of its placement. */
export function sequenceGateOf(key: string): string {
  return PREFIX + key;
}

export function isSequenceGate(gate: string): boolean {
  return gate.startsWith(PREFIX);
}

/**
 * Writes a run, made with a `sequenceGate` in its placement, at the tail of that sequence. Once the session
 * has committed, publish news to which the submission was added.
 */
export async function writeInSequence(
  session: Session,
  submission: Submission,
  kinds: readonly string[],
): Promise<void> {
  const { retired } = await commit(session, { created: [submission], kinds });
  if (retired.length > 0) throw new KindRetiredError(retired);
}
