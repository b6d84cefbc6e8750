import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { TestDatabase } from '../support/database.js';
import { bundleFixture } from '../support/process.js';

export const MAIN = 'src/cli/main.ts';

export interface Ran {
  code: number | null;
  stdout: string;
  stderr: string;
  /** What it printed, parsed. */
  readonly json: any;
}

export async function startCli(args: string[], db?: TestDatabase): Promise<ChildProcessWithoutNullStreams> {
  const schema = db ? ['--schema', db.schema] : [];
  return spawn(process.execPath, [await bundleFixture(MAIN), ...schema, ...args], {
    env: { ...process.env, DATABASE_URL: db?.url ?? '' },
  });
}

/** Runs the real program to its end, with no terminal. */
export async function cli(args: string[], db?: TestDatabase, stdin = ''): Promise<Ran> {
  const child = await startCli(args, db);
  let [stdout, stderr] = ['', ''];
  child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
  child.stdin.on('error', () => {}).end(stdin);
  const [code] = await once(child, 'close');
  return Object.defineProperty({ code, stdout, stderr }, 'json', { get: () => JSON.parse(stdout) }) as Ran;
}

export async function tempFile(name: string, content: string | Buffer): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), 'cyclone-cli-'));
  onTestFinished(() => rm(directory, { recursive: true }));
  await writeFile(join(directory, name), content);
  return join(directory, name);
}
