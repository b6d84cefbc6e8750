import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { rolldown } from 'rolldown';
import { entryName, entryPoints, isPackage, root } from './entry-points.js';
import { pagePlugin } from './page.js';

/**
 * Turns a TypeScript program, decorators and all, into one file that Node can run, in a fraction of a second.
 * Packages stay outside the bundle; `nestjs-cyclone` is taken from the source, or with `built` from dist/.
 *
 * @param {string} file
 * @param {{ built?: boolean }} [options]
 * @returns {Promise<string>} The path of the runnable file.
 */
export async function bundle(file, { built = false } = {}) {
  const resolveId = built ? resolveToBuild : resolveToSource;
  const input = resolve(file);
  const build = await rolldown({
    input,
    platform: 'node',
    tsconfig: join(root, 'tsconfig.json'),
    transform: { target: 'node26' },
    plugins: [pagePlugin, { name: 'run-from-source', resolveId, transform: keepLocation }],
  });
  const { output } = await build.generate({ codeSplitting: false, keepNames: true });
  await build.close();
  // A program shares its packages with dist/, or it would have a second copy of the driver.
  return store(input, output[0].code, built ? root : homeOf(input));
}

/** @param {string} id */
function resolveToSource(id) {
  if (id in entryPoints) return entryPoints[id];
  return isPackage(id) ? { id, external: true } : null;
}

/** @param {string} id */
function resolveToBuild(id) {
  const source = entryPoints[id];
  if (source === undefined) return resolveToSource(id);
  return { id: pathToFileURL(join(root, 'dist/esm', `${entryName(source)}.js`)).href, external: true };
}

/**
 * Lets a bundled module find the files beside its source.
 *
 * @param {string} code
 * @param {string} id
 */
function keepLocation(code, id) {
  // The dashboard's page is text for a browser, and has an `import.meta` of its own.
  if (basename(id).startsWith('page-assets-')) return null;
  /** @type {Record<string, string>} */
  const location = { url: pathToFileURL(id).href, dirname: dirname(id), filename: id };
  return code.replace(/import\.meta\.(url|dirname|filename)\b/g, (_, key) => JSON.stringify(location[key]));
}

/**
 * The directory whose packages a source file uses.
 *
 * @param {string} input
 */
function homeOf(input) {
  let home = dirname(input);
  while (!existsSync(join(home, 'package-lock.json')) && home !== dirname(home)) home = dirname(home);
  return home === dirname(home) ? root : home;
}

/**
 * The file goes where the packages of `home` resolve. It is named by its content and appears whole, so that
 * any number of processes can bundle at once.
 *
 * @param {string} input
 * @param {string} code
 * @param {string} home
 */
async function store(input, code, home) {
  const cache = join(home, 'node_modules/.cache/cyclone');
  const hash = createHash('sha256').update(code).digest('hex').slice(0, 12);
  const target = join(cache, `${basename(input, '.ts')}-${hash}.mjs`);
  const draft = `${target}.${crypto.randomUUID()}`;
  await mkdir(cache, { recursive: true });
  await writeFile(draft, code);
  await rename(draft, target);
  return target;
}
