import { InvalidArgumentError } from '../../../lib/values/errors.js';
import { checkChoice } from '../../../lib/values/limits.js';
import { show } from '../../../lib/values/text.js';

/** The values of a query string or of a JSON body. All of them are text, and empty text counts as absent. */
export class Fields {
  readonly #values: Readonly<Record<string, unknown>>;

  constructor(values: unknown) {
    if (typeof values !== 'object' || values === null || Array.isArray(values))
      throw new InvalidArgumentError(`The body must be an object, but is ${show(values)}.`);
    this.#values = values as Record<string, unknown>;
  }

  optional(name: string): string | undefined {
    const value = this.#values[name];
    if (value === undefined || typeof value === 'string') return value || undefined;
    throw new InvalidArgumentError(`${name} must be text, but is ${show(value)}.`);
  }

  text(name: string): string {
    const value = this.optional(name);
    if (value === undefined) throw new InvalidArgumentError(`${name} is required.`);
    return value;
  }

  choice<const T extends string>(name: string, choices: readonly T[]): T {
    return checkChoice(this.text(name) as T, choices, name);
  }

  date(name: string): Date | undefined {
    const value = this.optional(name);
    if (value === undefined) return undefined;
    if (Number.isNaN(Date.parse(value)))
      throw new InvalidArgumentError(`${name} must be a time, but is ${show(value)}.`);
    return new Date(value);
  }
}
