const PREFIX = 'sequence:';

/** A run joins a sequence by having this as the `sequenceGate` of its placement. */
export function sequenceGateOf(key: string): string {
  return PREFIX + key;
}

export function isSequenceGate(gate: string): boolean {
  return gate.startsWith(PREFIX);
}
