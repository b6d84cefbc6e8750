// The dashboard's page, as the module `page-assets.js` that the server imports. No source file holds it.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { promisify } from 'node:util';
import { root } from './entry-points.js';

const source = join(root, 'src/dashboard/page');
const cache = join(root, 'node_modules/.cache/cyclone');

/** @param {string} directory */
function readFiles(directory) {
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' }).sort();
  const files = names.filter((name) => statSync(join(directory, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(directory, name), 'utf8')]));
}

/** Builds the page with Vite, and gives the text of each file by name. */
export async function buildPage() {
  await mkdir(cache, { recursive: true });
  const outDir = await mkdtemp(join(cache, 'page-'));
  try {
    // In a process of its own, since Vite both reads and sets NODE_ENV.
    const vite = join(root, 'node_modules/vite/bin/vite.js');
    await promisify(execFile)(process.execPath, [vite, 'build', source, '--outDir', outDir], {
      env: { ...process.env, NODE_ENV: 'production' },
    });
    return readFiles(outDir);
  } finally {
    await rm(outDir, { recursive: true, force: true });
  }
}

/** For running from source: builds the module when it is first imported, and again when the page changes. */
export const pagePlugin = {
  name: 'dashboard-page',
  /** @param {string} id */
  async resolveId(id) {
    if (id !== './page-assets.js') return null;
    const hash = createHash('sha256').update(JSON.stringify(readFiles(source)));
    hash.update(readFileSync(join(root, 'package-lock.json')));
    const target = join(cache, `page-assets-${hash.digest('hex').slice(0, 12)}.mjs`);
    while (!existsSync(target)) {
      try {
        const draft = `${target}.${crypto.randomUUID()}`;
        await writeFile(draft, `export const assets = ${JSON.stringify(await buildPage())};\n`);
        await rename(draft, target);
      } catch (error) {
        // Vite allows one build of a project at a time, so test files that start together take turns.
        if (!String(error).includes('another Vite build')) throw error;
        await pause(500 + Math.random() * 1000);
      }
    }
    return target;
  },
};
