import { sequenceGateOf } from '../flow/sequences.js';
import type { KeyType } from '../store/admission/keys.js';
import type { Duration } from '../values/duration.js';
import { InvalidArgumentError } from '../values/errors.js';
import { checkKey, checkOptions } from '../values/limits.js';

/** Up to 1,000 bytes of text, or a function that gives them for each input. */
export type KeyOption<Input> = string | ((input: Input) => string);

/**
 * The options that tie a call to other calls. All but `sequenceKey` are scoped by the name of the step or
 * the workflow, without its version.
 *
 * @example
 * await cyclone.enqueueMany(Sync, accounts, { uniqueKey: (account) => account.id });
 */
export interface KeyOptions<Input> {
  /** One unfinished run for each key. A duplicate gets that run's handle. */
  readonly uniqueKey?: KeyOption<Input>;
  /** One run for each key during `retention.idempotencyKeys`, even once that run is purged. */
  readonly idempotencyKey?: KeyOption<Input>;
  /** The run starts once no call has given this key for `wait`, with the last call's input. */
  readonly debounce?: { readonly key: KeyOption<Input>; readonly wait: Duration };
  /** Runs with one key go one at a time, in call order, whatever their names. */
  readonly sequenceKey?: KeyOption<Input>;
}

/** The keys of one input. */
export interface InputKeys {
  readonly held: readonly { readonly type: KeyType; readonly key: string }[];
  readonly sequenceGate?: string;
}

const NOT_WITH_DEBOUNCE = ['uniqueKey', 'idempotencyKey', 'sequenceKey', 'delay', 'runAt'];

/** Undefined for the usual call, which has none. */
export function readKeys(options: KeyOptions<never>, inputs: readonly unknown[]): InputKeys[] | undefined {
  const { uniqueKey, idempotencyKey, debounce, sequenceKey } = options;
  if (
    uniqueKey === undefined &&
    idempotencyKey === undefined &&
    debounce === undefined &&
    sequenceKey === undefined
  )
    return undefined;
  if (debounce !== undefined) {
    checkOptions(debounce, ['key', 'wait'], 'debounce');
    const rival = NOT_WITH_DEBOUNCE.find((name) => (options as Record<string, unknown>)[name] !== undefined);
    if (rival) throw new InvalidArgumentError(`Give debounce or ${rival}, not both.`);
  }
  return Array.from(inputs, (input) => {
    const read = (option: KeyOption<never>, label: string): string =>
      checkKey(typeof option === 'function' ? option(input as never) : option, label);
    const held: InputKeys['held'][number][] = [];
    if (idempotencyKey !== undefined)
      held.push({ type: 'idempotency', key: read(idempotencyKey, 'idempotencyKey') });
    if (uniqueKey !== undefined) held.push({ type: 'unique', key: read(uniqueKey, 'uniqueKey') });
    if (debounce !== undefined) held.push({ type: 'debounce', key: read(debounce.key, 'debounce.key') });
    return {
      held,
      sequenceGate: sequenceKey === undefined ? undefined : sequenceGateOf(read(sequenceKey, 'sequenceKey')),
    };
  });
}
