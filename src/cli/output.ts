import type { Command } from 'commander';
import { toJson } from '../../lib/values/display.js';
import { printable, UNPRINTABLE } from '../../lib/values/text.js';
import type { GlobalOptions } from './global-options.js';

const URL_PASSWORD = /(:\/\/[^\s:/]*:).*@/g;
const PARAMETER_PASSWORD = /(password\s*=\s*)(?:'[^']*'|[^\s&]+)/gi;

/** Writes lines to stdout. A line break inside one is escaped, as any other control character is. */
function print(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(''));
}

/** Writes lines for the person to stderr, where they stay out of a pipe. */
export function note(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${printable(hidePasswords(line))}\n`).join(''));
}

/** Prints a command's answer: `value` under `--json`, and otherwise the lines made for people. */
export function answer(command: Command, value: unknown, forPeople: () => readonly string[]): void {
  if (!command.optsWithGlobals<GlobalOptions>().json) return print(forPeople());
  // JSON's own escapes, so that a script reads the text as it was stored.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  print([toJson(value).replace(UNPRINTABLE, escape)]);
}

/** A reader such as `head` may leave early. The command goes on to its end, since it may be changing things. */
export function ignoreClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    });
  }
}

function hidePasswords(text: string): string {
  return text.replace(URL_PASSWORD, '$1***@').replace(PARAMETER_PASSWORD, '$1***');
}
