import { NOTHING, type Json } from '../values/payload.js';

/** Text with values. A value that is itself SQL is spliced in; any other becomes a parameter. */
export class Sql {
  constructor(
    readonly strings: readonly string[],
    readonly values: readonly unknown[],
  ) {}
}

/** The name of a table, view, sequence or function, qualified when the statement is rendered. */
export class Qualified {
  constructor(
    readonly name: string,
    readonly asValue: boolean,
  ) {}
}

export function sql(strings: TemplateStringsArray, ...values: unknown[]): Sql {
  return new Sql(strings, values);
}

/** For text that the engine's own source holds; never for a user's. */
export function raw(text: string): Sql {
  return new Sql([text], []);
}

export function relation(name: string): Sql {
  return sql`${new Qualified(name, false)}`;
}

/** A relation as the argument of a function such as `nextval`. */
export function regclass(name: string): Sql {
  return sql`${new Qualified(name, true)}::regclass`;
}

export const EMPTY = raw('');
export const COMMIT = raw('COMMIT');

export function list(parts: readonly Sql[], separator = ', '): Sql {
  return new Sql(['', ...parts.map((_, index) => (index === parts.length - 1 ? '' : separator))], parts);
}

export function quoteIdentifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Times cross the wire as milliseconds, so that no DateStyle or time zone matters. */
export function millis(time: Sql): Sql {
  return sql`floor(extract(epoch FROM ${time}) * 1000)::bigint`;
}

export function instant(milliseconds: number | Sql): Sql {
  return sql`to_timestamp(${milliseconds}::float8 / 1000)`;
}

export function span(milliseconds: number | Sql): Sql {
  return sql`(${milliseconds}::float8 * interval '1 millisecond')`;
}

/** "No value" is stored as NULL. */
export function toPayload(column: string | null): Json {
  return column ?? NOTHING;
}

export function jsonOrNull(value: unknown): string | null {
  return value === undefined || value === null ? null : JSON.stringify(value);
}
