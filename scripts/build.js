// Builds dist/esm and dist/cjs. Both ship, since Jest loads only one or the other, by the host's Nest version.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { root } from './entry-points.js';
import { buildPage } from './page.js';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

rmSync(join(root, 'dist'), { recursive: true, force: true });
for (const project of ['tsconfig.build.json', 'tsconfig.cjs.json']) {
  execFileSync(process.execPath, [tsc, '--project', project], { cwd: root, stdio: 'inherit' });
}
writeFileSync(join(root, 'dist/cjs/package.json'), '{ "type": "commonjs" }\n');

const assets = JSON.stringify(await buildPage());
writeFileSync(join(root, 'dist/esm/src/dashboard/page-assets.js'), `export const assets = ${assets};\n`);
writeFileSync(join(root, 'dist/cjs/src/dashboard/page-assets.js'), `exports.assets = ${assets};\n`);
