import type {
  ListedRun,
  Payloads,
  RunSummary,
  StepDescription,
} from '../../../lib/client/queries/description.js';
import { toJson } from '../../../lib/values/display.js';
import type { StoredError } from '../../../lib/values/stored-error.js';
import type { Redact, RedactContext } from '../options.js';

/** A payload as the page shows it. */
export type Shown = { readonly json: string } | 'no-value' | 'too-large';

export interface ShownPayloads {
  readonly input?: Shown;
  readonly output?: Shown;
}

export type ShownStep<Step> = Omit<Step, keyof Payloads | 'progress'> &
  ShownPayloads & { readonly progress?: Shown };

export type ShownRun<Run> = Omit<Run, keyof Payloads | 'metadata'> & { readonly metadata?: Shown };

type Source = Omit<RedactContext, 'field'>;

/** Every payload and every error passes through here, and so through `redact`, on its way to the page. */
export class Presenter {
  constructor(private readonly redact: Redact = (value) => value) {}

  run<Run extends RunSummary & Payloads>(run: Run): ShownRun<Run> {
    const { input, output, omitted, metadata, ...rest } = run;
    const { name, error } = run;
    return {
      ...rest,
      error: error && this.#error(error, { name, nodeId: error.nodeId }),
      metadata: Object.keys(metadata).length > 0 ? this.#show(metadata, 'metadata', { name }) : undefined,
    } as ShownRun<Run>;
  }

  listedRun(run: ListedRun): ShownRun<ListedRun> {
    const { name, holdup } = run;
    if (holdup?.type !== 'retrying') return this.run(run);
    const error = this.#error(holdup.error, { name, nodeId: holdup.nodeId ?? undefined });
    return this.run({ ...run, holdup: { ...holdup, error } });
  }

  step<Step extends StepDescription>(step: Step, name: string): ShownStep<Step> {
    const { input, output, omitted, progress, ...rest } = step;
    const source = { name, nodeId: step.nodeId ?? undefined };
    return {
      ...rest,
      ...this.payloads(step, source),
      reason: step.reason && this.errorText(step.reason, source),
      errors: step.errors.map((error) => this.#error(error, source)),
      progress: progress === undefined ? undefined : this.#show(progress, 'progress', source),
    } as ShownStep<Step>;
  }

  payloads(holder: Payloads & { state: string }, source: Source): ShownPayloads {
    const shown = (field: 'input' | 'output'): Shown | undefined => {
      if (holder.omitted?.includes(field)) return 'too-large';
      return field in holder ? this.#show(holder[field], field, source) : undefined;
    };
    return { input: shown('input'), output: holder.state === 'completed' ? shown('output') : undefined };
  }

  errorText(text: string, source: Source): string {
    const shown = this.redact(text, { ...source, field: 'error' });
    return typeof shown === 'string' ? shown : toJson(shown);
  }

  #show(value: unknown, field: RedactContext['field'], source: Source): Shown {
    const shown = value === undefined ? undefined : this.redact(value, { ...source, field });
    return shown === undefined ? 'no-value' : { json: toJson(shown, 2) };
  }

  #error<Failure extends StoredError>(error: Failure, source: Source): Failure {
    const { message, stack, cause } = error;
    return {
      ...error,
      message: this.errorText(message, source),
      stack: stack && this.errorText(stack, source),
      cause: cause && this.#error(cause, source),
    };
  }
}
