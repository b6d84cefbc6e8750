import { createReadStream, fstatSync } from 'node:fs';
import { InvalidArgumentError, LimitExceededError } from '../../lib/values/errors.js';
import { isJson, parseJson } from '../../lib/values/json-input.js';
import { messageOf } from '../../lib/values/text.js';
import { note } from './output.js';

const STDIN = '-';
/** All of it is held in memory, and written in one transaction. */
const MAX_MEBIBYTES = 256;
const JSON_LINES_FILE = /\.(jsonl|ndjson)$/i;

export interface InputOptions {
  readonly file?: string;
  /** An array is one input for each item. */
  readonly each?: boolean;
  /** An array is one input. */
  readonly whole?: boolean;
}

export interface Input {
  readonly value: unknown;
  /** Where it came from, for messages: `orders.jsonl, line 3`. */
  readonly place: string;
}

/** Reads every input of a command before anything is written: one from an argument, or those of a file or stdin. */
export async function readInputs(argument: string | undefined, options: InputOptions): Promise<Input[]> {
  if (argument !== undefined && options.file !== undefined) {
    throw new InvalidArgumentError('Give the input as an argument or with --file, not both.');
  }
  const file = argument === STDIN ? STDIN : options.file;
  const inputs = file === undefined ? [fromArgument(argument)] : await fromFile(file, options);
  return options.each ? inputs.flatMap(itemsOf) : inputs;
}

function fromArgument(argument: string | undefined): Input {
  const place = 'The input';
  if (argument !== undefined) return { place, value: parseJson(argument, place) };
  // Reading stdin unasked would hang under ssh, and eat the lines of a shell loop.
  const stdin = fstatSync(0);
  if (stdin.isFIFO() || stdin.isFile())
    note(`warning: No input is given. To read standard input, pass ${STDIN}.`);
  return { place, value: undefined };
}

async function fromFile(file: string, { each, whole }: InputOptions): Promise<Input[]> {
  const source = file === STDIN ? 'Standard input' : file;
  const text = await readText(file, source);
  const lines = text
    .split(/\r\n?|\n/)
    .flatMap((line, index) => (line.trim() ? { line, number: index + 1 } : []));
  if (!lines[0])
    throw new InvalidArgumentError(`${source} is empty. Give a JSON value, or one on each line.`);

  // The name settles a file of one line, and one whose first line is broken. Otherwise the text does.
  const isOneValue = JSON_LINES_FILE.test(file)
    ? lines.length > 1 && isJson(text)
    : lines.length === 1 || !isJson(lines[0].line);
  if (!isOneValue) {
    return lines.map(({ line, number }) => ({
      place: `${source}, line ${number}`,
      value: parseJson(line, source, number),
    }));
  }
  const value = parseJson(text, source);
  if (Array.isArray(value) && !each && !whole) {
    throw new InvalidArgumentError(
      `${source} holds an array. Pass --each to make a run of each item, or --whole to make it the input of one.`,
    );
  }
  return [{ place: source, value }];
}

function itemsOf({ value, place }: Input): Input[] {
  if (!Array.isArray(value)) throw new InvalidArgumentError(`${place} is not an array, which --each needs.`);
  return value.map((item: unknown, index) => ({ value: item, place: `${place}, item ${index + 1}` }));
}

async function readText(file: string, source: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === STDIN
      ? process.stdin
      : createReadStream(file)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > MAX_MEBIBYTES * 2 ** 20) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new InvalidArgumentError(`${source} cannot be read (${messageOf(error)}).`);
  }
  if (size > MAX_MEBIBYTES * 2 ** 20) {
    throw new LimitExceededError(`${source} is larger than the limit of ${MAX_MEBIBYTES} MiB. Split it.`);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new InvalidArgumentError(`${source} is not UTF-8 text. Save it as UTF-8.`);
  }
}
