import { fork, type ChildProcess } from 'node:child_process';
import type { Trial } from './trial.js';

/** The process of a trial, or of one of its workers. */
export function forkProgram(program: string, trial: Trial, execArgv = process.execArgv): ChildProcess {
  return fork(program, [JSON.stringify(trial)], { execArgv });
}

/** The next message that has the given field. Rejects if the process ends first. */
export function receive<T>(child: ChildProcess, field: string): Promise<T> {
  return new Promise((resolve, reject) => {
    child.on('message', (message: Record<string, T>) => field in message && resolve(message[field]!));
    child.once('close', (code, signal) => reject(new Error(`its process ended with ${signal ?? code}`)));
  });
}

/** Ends this process along with its parent, so that nothing is left behind. */
export function followParent(): void {
  process.once('disconnect', () => process.exit(1));
}

export function sendAndExit(message: object): void {
  process.send!(message, () => process.exit(0));
}
