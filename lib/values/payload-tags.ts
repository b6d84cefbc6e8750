import { PayloadError } from './errors.js';
import { isStorableText, show } from './text.js';

/**
 * What jsonb cannot hold is replaced, in place, by `{"$cy":[type, data]}`. A tag has one key and
 * needs no context, so it survives jsonb, and encoded texts can be concatenated into larger ones.
 */
export const TAG = '$cy';

type Tag =
  | []
  | [type: '-0']
  | [type: 'date' | 'bigint' | 'string', text: string]
  | [type: 'object', entries: [key: unknown, value: unknown][]];

export function tag(type: NonNullable<Tag[0]>, json?: string): string {
  return `{"${TAG}":["${type}"${json === undefined ? '' : `,${json}`}]}`;
}

/** Whether a key can be written as itself. An object with any other key is tagged whole. */
export function isPlainKey(key: string): boolean {
  return key !== TAG && isStorableText(key);
}

/** Replaces the tags in freshly parsed JSON, in place. */
export function revive(parsed: unknown): unknown {
  if (typeof parsed !== 'object' || parsed === null) return parsed;
  const holder = parsed as Record<string, unknown>;
  if (Array.isArray(holder[TAG])) return untag(holder[TAG] as Tag);
  // Each key is an own property already, so assigning to "__proto__" sets data.
  for (const key of Object.keys(holder)) holder[key] = revive(holder[key]);
  return holder;
}

function untag(parts: Tag): unknown {
  switch (parts[0]) {
    case undefined:
      return undefined;
    case '-0':
      return -0;
    case 'date':
      return new Date(parts[1]);
    case 'bigint':
      return BigInt(parts[1]);
    case 'string':
      return JSON.parse(parts[1]);
    case 'object':
      return Object.fromEntries(parts[1].map(([key, value]) => [revive(key), revive(value)]));
    default:
      throw new PayloadError(
        `A stored payload has the unknown tag ${show(parts[0])}. Upgrade this process to the build that wrote it.`,
        '',
      );
  }
}
