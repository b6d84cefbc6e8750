// Installs the locked dependencies of each directory given (default: this one), unless they are all there.
// It is what lets `npm start` and `npm test` work alone in a fresh clone.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const directories = process.argv.length > 2 ? process.argv.slice(2) : ['.'];

for (const cwd of directories) {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8'));
  const names = Object.keys({ ...dependencies, ...devDependencies });
  if (names.every((name) => existsSync(join(cwd, 'node_modules', name)))) continue;

  console.log(`Installing the dependencies of ${join(cwd, 'package.json')}`);
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error', {
    cwd,
    stdio: 'inherit',
  });
}
