import { join, relative } from 'node:path';
import ts from 'typescript';
import { expect, it } from 'vitest';
import { root } from '../../scripts/entry-points.js';
import { pages } from './pages.js';

/** Each example is a module beside its page, padded so that errors have the page's line numbers. */
const examples = pages.flatMap(({ path, text, tokens }) =>
  tokens
    .filter((token) => token.type === 'code')
    .filter(({ lang }) => lang === 'ts' || lang === 'typescript')
    .map((block, index): [string, string] => {
      const fenceLine = text.slice(0, text.indexOf(block.raw)).split('\n').length;
      return [`${path}.${index}.ts`, '\n'.repeat(fenceLine) + block.text];
    }),
);

/** Compiles the modules together with the repository's settings, and gives their errors. */
function compile(modules: Map<string, string>) {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), (path) => ts.sys.readFile(path));
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => modules.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...modules.keys()], options, host);

  return [...modules.keys()].flatMap((path) => {
    const file = program.getSourceFile(path)!;
    const page = relative(root, path).replace(/\.\d+\.ts$/, '');
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ start = 0, messageText }) =>
        `${page}:${file.getLineAndCharacterOfPosition(start).line + 1} ${ts.flattenDiagnosticMessageText(messageText, '\n')}`,
    );
  });
}

it('compiles every TypeScript example in the docs, and refuses a wrong one', { timeout: 180_000 }, () => {
  const wrong = `import { defineStep } from 'nestjs-cyclone';\ndefineStep(42);`;
  const errors = compile(new Map([...examples, [join(root, 'wrong.md.0.ts'), wrong]]));

  expect(examples).not.toEqual([]);
  expect(errors).toEqual([expect.stringMatching(/^wrong\.md:2 Argument of type 'number'/)]);
});
