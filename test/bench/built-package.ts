import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { root } from '../../scripts/entry-points.js';

/** The `cyclone` command, once the package is built. */
export const CLI = join(root, 'dist/esm/src/cli/main.js');

let building: Promise<void> | undefined;

/** Start-up times are those of what users install, so the rows that have one need it built from today's source. */
export function buildPackage(): Promise<void> {
  return (building ??= build());
}

async function build(): Promise<void> {
  const child = spawn(process.execPath, [join(root, 'scripts/build.js')], { stdio: 'inherit' });
  const [code] = await once(child, 'exit');
  if (code !== 0) throw new Error('the package did not build');
}
