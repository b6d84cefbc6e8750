import { InvalidArgumentError } from '../values/errors.js';
import { checkCount, checkName } from '../values/limits.js';

const VERSION_SUFFIX = /@v\d+$/;

/** A kind without its version: `fetch` for `fetch@v2`. */
export function nameOfKind(kind: string): string {
  return kind.replace(VERSION_SUFFIX, '');
}

export function kindOf(name: string, version: number | undefined): string {
  if (VERSION_SUFFIX.test(checkName(name, 'name'))) {
    throw new InvalidArgumentError(
      `a name cannot end in a version. Name it "${nameOfKind(name)}" and set "version".`,
    );
  }
  return version === undefined ? name : `${name}@v${checkCount(version, 'version')}`;
}

export function checkKind(kind: string, label: string): string {
  checkName(typeof kind === 'string' ? nameOfKind(kind) : kind, label);
  return kind;
}
