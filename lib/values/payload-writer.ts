import { types } from 'node:util';
import { PayloadError } from './errors.js';
import { LIMITS } from './limits.js';
import { isPlainKey, tag, TAG } from './payload-tags.js';
import { formatPath, isStorableText } from './text.js';

const REMEDIES: Readonly<Record<string, string>> = {
  Map: 'Pass Object.fromEntries(map) or [...map].',
  Set: 'Pass [...set].',
  Promise: 'Await it first.',
  RegExp: 'Pass its source and flags.',
  Error: 'Pass its message, or throw it.',
  URL: 'Pass its href.',
};

export function tooLarge(label: string, maxBytes: number): PayloadError {
  return new PayloadError(
    `Cannot store ${label}: its size is over the payload limit of ${maxBytes} bytes. Keep large data elsewhere and pass its id, or raise the limit.`,
    '',
  );
}

/** Why an object's own fields are not the whole of it, if they are not. */
export function whyNotData(value: object): string | undefined {
  const type = value instanceof Error ? 'Error' : Object.prototype.toString.call(value).slice(8, -1);
  if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) {
    return `is binary data (a Buffer or ${type}). Pass it as base64 text, or keep it elsewhere and pass its id.`;
  }
  if (JSON.isRawJSON(value)) return 'is raw JSON. Pass the value itself, and a large integer as a bigint.';
  if (type.startsWith('Temporal.'))
    return `is a ${type}. Pass its toString(), and read that with ${type}.from().`;
  if (type !== 'Object') return `is of type ${type}. ${REMEDIES[type] ?? 'Pass its data as a plain object.'}`;
  if (Object.keys(value).length === 0 && hidesData(value)) {
    return 'keeps its data in private fields, getters or toJSON. Pass that data as a plain object.';
  }
  return undefined;
}

function hidesData(value: object): boolean {
  // The last link is Object.prototype, of whichever realm.
  for (let link = value; Object.getPrototypeOf(link) !== null; link = Object.getPrototypeOf(link)) {
    for (const [key, member] of Object.entries(Object.getOwnPropertyDescriptors(link))) {
      if (key === 'toJSON' || typeof member.value !== 'function') return true;
      if (Function.prototype.toString.call(member.value).includes('this.#')) return true;
    }
  }
  return false;
}

/** Writes one value that needs tags or sorted keys, or says where and why it cannot be stored. */
export class PayloadWriter {
  private readonly path: (string | number)[] = [];
  private readonly ancestors: object[] = [];
  private written = 0;

  constructor(
    private readonly label: string,
    private readonly maxBytes: number,
    private readonly keyOrder: 'given' | 'sorted',
  ) {}

  write(value: unknown): string {
    if (typeof value !== 'object' || value === null) return this.count(this.primitive(value));
    if (types.isDate(value)) return this.count(this.date(value));
    if (this.ancestors.includes(value))
      this.refuse('is circular: it contains itself. Pass an id in its place.');
    if (this.ancestors.length >= LIMITS.nesting) {
      this.refuse(`is past the nesting limit of ${LIMITS.nesting} levels. Flatten it.`);
    }
    this.count('{}');
    this.ancestors.push(value);
    const json = Array.isArray(value) ? this.array(value) : this.object(value);
    this.ancestors.pop();
    return json;
  }

  private primitive(value: unknown): string {
    switch (typeof value) {
      case 'undefined':
        return `{"${TAG}":[]}`;
      case 'string':
        if (value.length > this.maxBytes) throw tooLarge(this.label, this.maxBytes);
        return isStorableText(value)
          ? JSON.stringify(value)
          : tag('string', JSON.stringify(JSON.stringify(value)));
      case 'number':
        if (!Number.isFinite(value)) this.refuse(`is ${value}. Pass a finite number, null or text.`);
        return Object.is(value, -0) ? tag('-0') : String(value);
      case 'bigint':
        return tag('bigint', `"${value}"`);
      case 'function':
      case 'symbol':
        return this.refuse(`is a ${typeof value}. Leave it out, or pass data in its place.`);
      default:
        return JSON.stringify(value);
    }
  }

  private date(value: Date): string {
    if (Number.isNaN(value.getTime())) this.refuse('is an invalid Date. Pass a valid one, or null.');
    return tag('date', `"${value.toISOString()}"`);
  }

  private array(items: readonly unknown[]): string {
    return `[${Array.from(items, (item, index) => this.member(index, item)).join(',')}]`;
  }

  private object(value: object): string {
    const problem = whyNotData(value);
    if (problem) this.refuse(problem);
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    if (this.keyOrder === 'sorted') fields.sort(([a], [b]) => (a < b ? -1 : 1));
    const plain = fields.every(([key]) => isPlainKey(key));
    const members = fields.map(([key, field]) =>
      plain
        ? `${this.write(key)}:${this.member(key, field)}`
        : `[${this.write(key)},${this.member(key, field)}]`,
    );
    return plain ? `{${members.join(',')}}` : tag('object', `[${members.join(',')}]`);
  }

  private member(key: string | number, value: unknown): string {
    this.path.push(key);
    const json = this.write(value);
    this.path.pop();
    return json;
  }

  /** A lower bound on the size, so that a huge value is refused before it is all written. */
  private count(json: string): string {
    this.written += json.length;
    if (this.written > this.maxBytes) throw tooLarge(this.label, this.maxBytes);
    return json;
  }

  private refuse(problem: string): never {
    const path = formatPath(this.path);
    throw new PayloadError(`Cannot store ${this.label}: ${path || 'it'} ${problem}`, path);
  }
}
