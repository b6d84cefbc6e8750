import type { Bounds } from '../store/connection/step-transaction.js';
import type { StepContext } from '../graph/step-context.js';
import type { StepDeclaration, StepSettings } from '../graph/step.js';
import { parseWith } from '../values/schema.js';

export interface Handler {
  readonly declaration: StepDeclaration;
  /** Where it is written, such as `Pages.fetch`. */
  readonly source: string;
  invoke(input: unknown, context: StepContext): unknown;
  /** For a transactional step: commits if `work` resolves, and rolls back if it rejects. */
  readonly transact?: <T>(
    work: (manager: StepContext['manager']) => Promise<T>,
    bounds?: Bounds,
  ) => Promise<T>;
}

/** A kind that this process runs: a handler's own, one of its aliases, or one that it upgrades from. */
export interface ServedKind {
  readonly kind: string;
  readonly handler: Handler;
  readonly settings: StepSettings;
  readonly upgrade?: (old: unknown) => unknown;
}

/** A stored input as its handler takes it: upgraded from an old kind's shape, then parsed. It may be a promise. */
export function inputForHandler(served: ServedKind, stored: unknown): unknown {
  const { upgrade } = served;
  return upgrade
    ? Promise.resolve(upgrade(stored)).then((input) => parse(served, input))
    : parse(served, stored);
}

function parse({ kind, settings }: ServedKind, input: unknown): unknown {
  return settings.input ? parseWith(settings.input, input, `The stored input of "${kind}"`) : input;
}
