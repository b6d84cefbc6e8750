/** JSON in which a bigint is a number with all its digits, and Infinity and no value are null. */
export function toJson(value: unknown, indent?: number): string {
  // Node 20 has no JSON.rawJSON, so the digits pass through as a string that nothing else can equal.
  const mark = crypto.randomUUID();
  const json = JSON.stringify(
    value ?? null,
    (_, field: unknown) => (typeof field === 'bigint' ? `${mark}${field}` : field),
    indent,
  );
  return json.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}

/** A payload for people. */
export function display(value: unknown, indent?: number): string {
  return value === undefined ? '(no value)' : toJson(value, indent);
}
