/** JSON in which a bigint is a number with all its digits, and Infinity and no value are null. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(
    value ?? null,
    (_, field: unknown) => (typeof field === 'bigint' ? JSON.rawJSON(String(field)) : field),
    indent,
  );
}

/** A payload for people. */
export function display(value: unknown, indent?: number): string {
  return value === undefined ? '(no value)' : toJson(value, indent);
}
