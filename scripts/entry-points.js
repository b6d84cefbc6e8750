import { readFileSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';

export const root = join(import.meta.dirname, '..');

/** The compiler, for `node` to run. */
export const tsc = join(root, 'node_modules/typescript/bin/tsc');

/** @type {Record<string, [string]>} */
const paths = JSON.parse(readFileSync(join(root, 'tsconfig.json'), 'utf8')).compilerOptions.paths;

/** The package's public names, each with its source file, so that code in this repo imports what users do. */
export const entryPoints = Object.fromEntries(
  Object.entries(paths).map(([name, [file]]) => [name, join(root, file)]),
);

/**
 * A source file's place in each build, with no extension.
 *
 * @param {string} file
 */
export function entryName(file) {
  return relative(root, file).replace(/\.ts$/, '');
}

/**
 * Whether an import names a package, which stays outside every bundle.
 *
 * @param {string} id
 */
export function isPackage(id) {
  return !/^(\.|\0|@oxc-project\/runtime)/.test(id) && !isAbsolute(id);
}
