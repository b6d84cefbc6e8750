const SHOWN_LENGTH = 60;
const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;

/** PostgreSQL holds neither NUL nor half of a surrogate pair, in text or in jsonb. */
export function isStorableText(text: string): boolean {
  return text.isWellFormed() && !text.includes('\0');
}

/** Cuts text to a length and replaces what PostgreSQL cannot hold. For messages, never for data. */
export function toStorableText(text: string, maxLength: number): string {
  const cut = text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
  return cut.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** Control characters, line separators, and the marks that reorder the text around them. */
export const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Stored text must not be able to forge a log line or drive a terminal. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, '0')}` : `\\u${code.padStart(4, '0')}`;
  });
}

/** Names a wrong argument in a message, briefly and without the contents of objects. */
export function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(toStorableText(value, SHOWN_LENGTH));
  if (typeof value === 'function') return value.name ? `the function ${value.name}` : 'a function';
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return String(value);
  return Array.isArray(value) ? 'an array' : 'an object';
}

/** An error's message alone, which is all that a log may have of it. */
export function messageOf(error: unknown): string {
  const { message, code } = (error ?? {}) as { message?: string; code?: string };
  // A refused connection to a name with several addresses has only a code.
  return message || code || String(error);
}

/** Writes a path as in source: `items[0].price`. */
export function formatPath(keys: readonly PropertyKey[]): string {
  const parts = keys.map((key, index) => {
    if (typeof key !== 'string' || key.length > SHOWN_LENGTH || !IDENTIFIER.test(key))
      return `[${show(key)}]`;
    return index === 0 ? key : `.${key}`;
  });
  return parts.join('');
}
