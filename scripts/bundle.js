import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { rolldown } from 'rolldown';
import { entryPoints, isPackage, root } from './entry-points.js';
import { pagePlugin } from './page.js';

/**
 * Turns a TypeScript program, decorators and all, into one file that Node can run, in a fraction of a second.
 * Packages stay outside the bundle; `nestjs-cyclone` is taken from the source.
 *
 * @param {string} file
 * @returns {Promise<string>} The path of the runnable file.
 */
export async function bundle(file) {
  const input = resolve(file);
  const build = await rolldown({
    input,
    platform: 'node',
    tsconfig: join(root, 'tsconfig.json'),
    transform: { target: 'node20' },
    plugins: [pagePlugin, { name: 'run-from-source', resolveId, transform: keepLocation }],
  });
  const { output } = await build.generate({ codeSplitting: false, keepNames: true });
  await build.close();
  return store(input, output[0].code);
}

/** @param {string} id */
function resolveId(id) {
  if (id in entryPoints) return entryPoints[id];
  return isPackage(id) ? { id, external: true } : null;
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
 * The file goes where the source's packages resolve. It is named by its content and appears whole, so that
 * any number of processes can bundle at once.
 *
 * @param {string} input
 * @param {string} code
 */
async function store(input, code) {
  let home = dirname(input);
  while (!existsSync(join(home, 'package-lock.json')) && home !== dirname(home)) home = dirname(home);
  const cache = join(home === dirname(home) ? root : home, 'node_modules/.cache/cyclone');
  const hash = createHash('sha256').update(code).digest('hex').slice(0, 12);
  const target = join(cache, `${basename(input, '.ts')}-${hash}.mjs`);
  const draft = `${target}.${crypto.randomUUID()}`;
  await mkdir(cache, { recursive: true });
  await writeFile(draft, code);
  await rename(draft, target);
  return target;
}
