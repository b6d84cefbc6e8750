import { spawnSync } from 'node:child_process';
import { EXIT } from '../../../src/cli/exit.js';
import { CLI } from '../built-package.js';
import type { Crowd } from './crowd.js';
import { startDashboard } from './dashboard.js';

/** Milliseconds from the request to the end of the answer. */
export async function timeRoute(path: string, crowd: Crowd): Promise<number> {
  const dashboard = await startDashboard(crowd.url);
  return dashboard.read(withIds(path, crowd)).finally(dashboard.stop);
}

/** Milliseconds from the start of the process to its end. */
export function timeCommand(line: string, crowd: Crowd): number {
  const env = { ...process.env, DATABASE_URL: crowd.url };
  const args = [CLI, ...withIds(line, crowd).split(' ')];
  const started = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: 'utf8' });
  const took = performance.now() - started;
  // `status` answers and then fails, since no worker serves the waiting steps.
  if (status === EXIT.ok || (status === EXIT.failed && stdout && !stderr)) return took;
  throw new Error(`the command ended with ${status}: ${stderr}`);
}

function withIds(text: string, { ids }: Crowd): string {
  return text.replace('RUN', ids.RUN).replace('FAN_OUT', ids.FAN_OUT);
}
