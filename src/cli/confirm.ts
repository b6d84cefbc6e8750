import { CycloneError } from '../../lib/values/cyclone.error.js';
import { InvalidArgumentError } from '../../lib/values/errors.js';
import { printable } from '../../lib/values/text.js';

export interface ConfirmOptions {
  readonly yes?: boolean;
}

/** Resolves once the person has agreed, by `--yes` or at a prompt. Without a terminal there is nobody to ask. */
export async function confirm(question: string, { yes }: ConfirmOptions): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new InvalidArgumentError(`${question} There is no terminal to ask on. Pass --yes to go ahead.`);
  }
  const { createInterface } = await import('node:readline');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const reply = await new Promise<string | undefined>((resolve) => {
    // Ctrl-C and Ctrl-D close it without a reply.
    terminal.once('close', () => resolve(undefined)).question(`${printable(question)} [y/N] `, resolve);
  });
  terminal.close();
  if (reply === undefined) process.stderr.write('\n');
  if (!/^y(es)?$/i.test(reply?.trim() ?? ''))
    throw new CycloneError('DECLINED', 'Declined. Nothing was changed.');
}
