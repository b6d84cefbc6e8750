// Builds dist/esm and dist/cjs. Both ship, since Jest loads only one or the other, by the host's Nest version.
// tsc compiles, and its modules are then joined into a few files, which load much faster.
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'rolldown';
import { entryName, entryPoints, isPackage, root, tsc } from './entry-points.js';
import { buildPage } from './page.js';

const dist = join(root, 'dist');
const compiled = join(dist, 'compiled');
const entries = Object.values(entryPoints).map(entryName);

rmSync(dist, { recursive: true, force: true });
const flags = [
  '--project',
  'tsconfig.build.json',
  '--outDir',
  compiled,
  '--declarationDir',
  join(dist, 'esm'),
];
execFileSync(process.execPath, [tsc, ...flags], { cwd: root, stdio: 'inherit' });
writeFileSync(
  join(compiled, 'src/dashboard/page-assets.js'),
  `export const assets = ${JSON.stringify(await buildPage())};\n`,
);
// The declarations read the same in both formats.
cpSync(join(dist, 'esm'), join(dist, 'cjs'), { recursive: true });
writeFileSync(join(dist, 'cjs/package.json'), '{ "type": "commonjs" }\n');

await link('esm', [...entries, 'src/cli/main']);
await link('cjs', entries);
rmSync(compiled, { recursive: true });

/**
 * One build for all entries, so that they share one copy of each class.
 *
 * @param {'esm' | 'cjs'} format
 * @param {string[]} names
 */
function link(format, names) {
  return build({
    cwd: compiled,
    input: Object.fromEntries(names.map((name) => [name, `./${name}.js`])),
    platform: 'node',
    external: isPackage,
    tsconfig: false,
    // A warning means that the formats differ, as over `import.meta`.
    onLog: (level, log, report) => report(level === 'warn' ? 'error' : level, log),
    output: {
      format,
      dir: join(dist, format),
      chunkFileNames: 'chunks/[name].js',
      keepNames: true,
      comments: { jsdoc: false },
      // Jest's loader crashes on `import()` without a Node flag.
      dynamicImportInCjs: false,
      esModule: true,
    },
  });
}
