import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The programs of one major version: from `PG_BIN`, else Debian's, else conda-forge's, installed once. */
export function binariesOf(major: number): string {
  const debian = `/usr/lib/postgresql/${major}/bin`;
  const bin = process.env.PG_BIN ?? (existsSync(join(debian, 'postgres')) ? debian : install(major));
  const version = execFileSync(join(bin, 'postgres'), ['--version'], { encoding: 'utf8' }).trim();
  if (!version.includes(`) ${major}.`)) throw new Error(`${bin} holds ${version}, not version ${major}.`);
  console.log(version);
  return bin;
}

function install(major: number): string {
  // Outside the checkout, which the server's own user may not be able to enter.
  const prefix = join(tmpdir(), `cyclone-postgresql-${major}`);
  const bin = join(prefix, 'bin');
  if (existsSync(join(bin, 'postgres'))) return bin;
  const flags = ['--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge'];
  if (spawnSync('micromamba', ['create', ...flags, `postgresql=${major}`], { stdio: 'inherit' }).status !== 0)
    throw new Error(`PostgreSQL ${major} could not be installed. Install micromamba, or set PG_BIN.`);
  return bin;
}
