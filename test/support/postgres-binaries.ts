import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

/** Debian and Ubuntu keep the server's programs off the PATH, in one directory per major version. */
const DEBIAN_HOME = '/usr/lib/postgresql';

/** The directory that holds this machine's `initdb` and `postgres`, if any does. `PG_BIN` overrides the search. */
export function findPostgresBinaries(): string | undefined {
  if (process.env.PG_BIN) return process.env.PG_BIN;
  const versions = existsSync(DEBIAN_HOME) ? readdirSync(DEBIAN_HOME) : [];
  const candidates = [
    ...(process.env.PATH ?? '').split(delimiter),
    ...versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(DEBIAN_HOME, version, 'bin')),
  ];
  const found = candidates.find((bin) => ['initdb', 'postgres'].every((name) => existsSync(join(bin, name))));
  // A link on the PATH leads to the directory that has the other programs too.
  return found && dirname(realpathSync(join(found, 'postgres')));
}
