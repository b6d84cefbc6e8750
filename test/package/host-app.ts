import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { root } from '../../scripts/entry-points.js';

/** What a user's shell would hold: nothing that leads back to this checkout or to this test run. */
const userEnv: NodeJS.ProcessEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(VITEST|NODE_(ENV|PATH)$|DATABASE_URL$|npm_(package|lifecycle|config_local))/.test(name),
    ),
  ),
  PATH: process.env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.endsWith(join('node_modules', '.bin')))
    .join(delimiter),
  NO_COLOR: '1',
};

/** The environment in which `node`, and so npm and every package's binary, is the given executable. */
export function envOf(node: string, extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  return { ...userEnv, PATH: dirname(node) + delimiter + userEnv.PATH, ...extra };
}

/** Runs a program to its end. Unless that is a success, it rejects with all the output. */
export async function run(cwd: string, [program, ...args]: string[], env = userEnv) {
  return promisify(execFile)(program!, args, { cwd, env }).catch((error: Error & { stdout: string }) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}

/** Gives the path of what `npm publish` would upload. */
export async function packTarball(scratch: string): Promise<string> {
  const { stdout } = await run(root, ['npm', 'pack', '--silent', '--pack-destination', scratch]);
  return join(scratch, stdout.trim());
}

/** Gives the URL of a repository that holds the working tree, uncommitted changes included. */
export async function commitWorkingTree(scratch: string): Promise<string> {
  const repository = join(scratch, 'repository');
  const { stdout } = await run(root, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  await mkdir(repository);
  for (const file of stdout.split('\0')) {
    if (file && existsSync(join(root, file))) await cp(join(root, file), join(repository, file));
  }
  const git = [
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    '-c',
    'commit.gpgsign=false',
  ];
  await run(repository, [...git, 'init']);
  await run(repository, [...git, 'add', '.']);
  await run(repository, [...git, 'commit', '--quiet', '--no-verify', '--message=Snapshot']);
  return `git+${pathToFileURL(repository).href}`;
}

/** Copies one of `apps/` over the shared files, installs Cyclone in it, and builds it. */
export async function installApp(name: string, folder: string, cyclone: string): Promise<void> {
  for (const layer of ['shared', name]) {
    await cp(join(import.meta.dirname, 'apps', layer), folder, { recursive: true });
  }
  await run(folder, ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', cyclone]);
  await run(folder, ['npm', 'run', 'build']);
}
