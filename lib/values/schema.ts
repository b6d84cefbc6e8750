import type { StandardSchemaV1 } from '@standard-schema/spec';
import { InvalidArgumentError, ValidationError } from './errors.js';
import { formatPath, show, toStorableText } from './text.js';

const SHOWN_ISSUES = 10;
const SHOWN_ISSUE_LENGTH = 300;

/** Gives the schema's output, as a promise only if the schema is asynchronous. Throws `ValidationError`. */
export function parseWith(schema: StandardSchemaV1, value: unknown, label: string): unknown {
  const result = schema['~standard'].validate(value);
  if (!('then' in result)) return unwrap(result, label);
  // Adopted, so that callers can tell it by `instanceof Promise` whichever realm made it.
  return Promise.resolve(result).then((settled) => unwrap(settled, label));
}

export function checkSchema(value: unknown, label: string): void {
  if (typeof (value as Partial<StandardSchemaV1> | null)?.['~standard']?.validate === 'function') return;
  throw new InvalidArgumentError(
    `${label} must be a Standard Schema, such as one from zod, valibot or arktype, but is ${show(value)}.`,
  );
}

function unwrap(result: StandardSchemaV1.Result<unknown>, label: string): unknown {
  if (!result.issues) return result.value;
  const { issues } = result;
  const shown = Array.from(issues).slice(0, SHOWN_ISSUES).map(describeIssue);
  if (issues.length > SHOWN_ISSUES) shown.push(`and ${issues.length - SHOWN_ISSUES} more`);
  throw new ValidationError(
    `${label} does not fit its schema: ${shown.join('; ')}`,
    pathOf(issues[0]),
    issues,
  );
}

function describeIssue(issue: StandardSchemaV1.Issue): string {
  const path = pathOf(issue);
  return toStorableText(path ? `${path}: ${issue.message}` : issue.message, SHOWN_ISSUE_LENGTH);
}

function pathOf(issue: StandardSchemaV1.Issue | undefined): string {
  return formatPath(Array.from(issue?.path ?? [], (part) => (typeof part === 'object' ? part.key : part)));
}
