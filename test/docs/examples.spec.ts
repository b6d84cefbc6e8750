import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { root, tsc } from '../../scripts/entry-points.js';
import { pages } from './pages.js';

/** Each is padded, so that errors have its page's line numbers. */
const examples = pages.flatMap(({ path, text, tokens }) =>
  tokens
    .filter((token) => token.type === 'code')
    .filter(({ lang }) => lang === 'ts' || lang === 'typescript')
    .map((block) => {
      const fenceLine = text.slice(0, text.indexOf(block.raw)).split('\n').length;
      return { page: relative(root, path), code: '\n'.repeat(fenceLine) + block.text };
    }),
);

/** Compiles each as a module of its own, with the repository's settings and packages, and gives their errors. */
function compile(modules: typeof examples) {
  const scratch = join(root, '.cyclone');
  mkdirSync(scratch, { recursive: true });
  using folder = mkdtempDisposableSync(join(scratch, 'examples-'));
  modules.forEach(({ code }, index) => writeFileSync(join(folder.path, `${index}.ts`), code));
  const config = { extends: join(root, 'tsconfig.json'), include: ['.'] };
  writeFileSync(join(folder.path, 'tsconfig.json'), JSON.stringify(config));

  const { stdout } = spawnSync(process.execPath, [tsc], { cwd: folder.path, encoding: 'utf8' });
  return stdout
    .replace(/^(\d+)\.ts\((\d+),\d+\): error \w+:/gm, (_, index, line) => `${modules[index]!.page}:${line}`)
    .trim()
    .split('\n');
}

it('compiles every TypeScript example in the docs, and refuses a wrong one', () => {
  const wrong = { page: 'wrong.md', code: `import { defineStep } from 'nestjs-cyclone';\ndefineStep(42);` };

  expect(examples).not.toEqual([]);
  expect(compile([...examples, wrong])).toEqual([
    expect.stringMatching(/^wrong\.md:2 Argument of type 'number'/),
  ]);
});
