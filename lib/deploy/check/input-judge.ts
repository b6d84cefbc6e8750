import { isDeepStrictEqual } from 'node:util';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { decode, type Json } from '../../values/payload.js';
import { jsonSchemaOf } from '../json-schema.js';
import { absentFields, DeclaredFields, fieldName, startsWith, withField, type Path } from './fields.js';

/** An input that a handler will get. */
export interface ExpectedInput {
  readonly json: Json;
  /** Parts that come from nodes which have not finished. They hold null. */
  readonly unknown?: readonly Path[];
}

/** Names of fields. */
export interface Verdict {
  readonly invalid: readonly string[];
  readonly lost: readonly string[];
}

const FINE: Verdict = { invalid: [], lost: [] };
const ALIEN = 'a value that no input holds';
/** The keys of a record are fields too, and there may be any number of those. */
const MAX_REMEMBERED = 10_000;

/** Does to an input what a worker does before the handler, and says what would go wrong. */
export class InputJudge {
  readonly #declared?: DeclaredFields;
  readonly #isRead = new Map<string, boolean>();

  constructor(
    private readonly schema: StandardSchemaV1 | undefined,
    private readonly upgrade?: (old: unknown) => unknown,
  ) {
    const jsonSchema = jsonSchemaOf(schema, 'input');
    this.#declared = jsonSchema && new DeclaredFields(jsonSchema);
  }

  async judge({ json, unknown = [] }: ExpectedInput): Promise<Verdict> {
    // An upgrade is code, which cannot be run on part of a value.
    if (this.upgrade && unknown.length > 0) return FINE;
    let stage = '(upgradeFrom threw)';
    try {
      const value = this.upgrade ? await this.upgrade(decode(json)) : decode(json);
      stage = '(the schema threw)';
      return this.schema ? await this.#judgeValue(value, unknown) : FINE;
    } catch {
      return unknown.length > 0 ? FINE : { invalid: [stage], lost: [] };
    }
  }

  async #judgeValue(value: unknown, unknown: readonly Path[]): Promise<Verdict> {
    const result = await this.#parse(value);
    const undeclared = this.#declared?.undeclared(value) ?? [];
    if (result.issues) {
      const isCertain = (path: Path): boolean =>
        !unknown.some((part) => startsWith(path, part) || startsWith(part, path));
      const invalid = Array.from(result.issues, pathOf).filter(isCertain).map(fieldName);
      return { invalid, lost: invalid.length > 0 ? [] : undeclared.map(fieldName) };
    }
    // Some libraries pass on a field that they do not declare. The handler will not look for it either.
    const lost = new Set(undeclared.map(fieldName));
    for (const path of absentFields(value, result.value)) {
      const name = fieldName(path);
      if (!this.#isRead.has(name)) {
        if (this.#isRead.size >= MAX_REMEMBERED) this.#isRead.clear();
        this.#isRead.set(name, await this.#reads(value, path, result.value));
      }
      if (this.#isRead.get(name)) lost.delete(name);
      else lost.add(name);
    }
    return { invalid: [], lost: [...lost] };
  }

  /** A transform may take a field in under another name. Then changing the field changes the result. */
  async #reads(value: unknown, path: Path, parsed: unknown): Promise<boolean> {
    const changed = await this.#parse(withField(value, path, ALIEN)).catch(() => undefined);
    if (!changed || changed.issues) return true;
    if (isDeepStrictEqual(changed.value, parsed)) return false;
    // A default such as the time changes the result too, which proves nothing.
    const again = await this.#parse(value);
    return !again.issues && isDeepStrictEqual(again.value, parsed);
  }

  async #parse(value: unknown): Promise<StandardSchemaV1.Result<unknown>> {
    return this.schema!['~standard'].validate(value);
  }
}

function pathOf({ path = [] }: StandardSchemaV1.Issue): Path {
  return Array.from(path, (part) => (typeof part === 'object' ? part.key : part)) as Path;
}
