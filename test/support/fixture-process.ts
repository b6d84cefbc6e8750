import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { bundle } from '../../scripts/bundle.js';
import { until } from './until.js';

export interface FixtureProcess {
  pid: number;
  /** Everything printed so far, on stdout and stderr. */
  lines: string[];
  /** The first line that matches, whether printed already or later. Rejects if the process ends without one. */
  waitForLine: (pattern: RegExp, timeout?: number) => Promise<string>;
  kill: (signal?: NodeJS.Signals) => void;
  /** Resolves once the process has ended and `lines` is complete. */
  exited: Promise<{ code: number | null; signal: NodeJS.Signals | null }>;
}

const bundles = new Map<string, Promise<string>>();

/** The path of a runnable copy of a TypeScript program, made once. A relative path starts at the repo's root. */
export function bundleFixture(file: string | URL): Promise<string> {
  const path = file instanceof URL ? fileURLToPath(file) : file;
  if (!bundles.has(path)) bundles.set(path, bundle(path));
  return bundles.get(path)!;
}

/** Starts a TypeScript program in a process that the caller must end. Tests use `spawnFixture` instead. */
export async function startFixture(
  file: string | URL,
  env: NodeJS.ProcessEnv = {},
  args: string[] = [],
): Promise<FixtureProcess> {
  return startProcess(process.execPath, [await bundleFixture(file), ...args], { ...process.env, ...env });
}

/** Starts any program in a process that the caller must end. */
export function startProcess(program: string, args: string[], env: NodeJS.ProcessEnv): FixtureProcess {
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  const lines: string[] = [];
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (line) => lines.push(line));
  }
  let ended = false;
  const exited: FixtureProcess['exited'] = new Promise((resolve) => {
    child.once('close', (code, signal) => {
      ended = true;
      resolve({ code, signal });
    });
  });

  async function waitForLine(pattern: RegExp, timeout?: number): Promise<string> {
    const find = () => lines.find((line) => pattern.test(line));
    // A timeout and an early end get the same report, with the output.
    await until(() => ended || find() !== undefined, { timeout }).catch(() => {});
    const line = find();
    if (line !== undefined) return line;
    const fate = ended ? 'ended' : 'is still running';
    throw new Error(`The process ${fate} with no line like ${pattern}. It printed:\n${lines.join('\n')}`);
  }

  return { pid: child.pid!, lines, waitForLine, kill: (signal) => void child.kill(signal), exited };
}
