// Compares the built package's declarations with test/package/nestjs-cyclone.api.md, or with --write refreshes that file.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { Extractor, ExtractorConfig, ExtractorLogLevel } from '@microsoft/api-extractor';

import { root } from './entry-points.js';

/** @type {{ exports: Record<string, string | { import: { default: string } }> }} */
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const scratch = join(root, 'dist/.api');
const entry = join(scratch, 'index.d.ts');

// API Extractor takes one entry point, so the others become namespaces of the main one.
const lines = Object.entries(manifest.exports).flatMap(([path, target]) => {
  if (typeof target === 'string') return [];
  const alias = path === '.' ? '' : ` as ${posix.basename(path)}Entry`;
  return `export *${alias} from '${posix.join('../..', target.import.default)}';`;
});
mkdirSync(scratch, { recursive: true });
writeFileSync(entry, lines.join('\n'));

const config = ExtractorConfig.prepare({
  configObjectFullPath: undefined,
  packageJsonFullPath: join(root, 'package.json'),
  configObject: {
    projectFolder: root,
    mainEntryPointFilePath: entry,
    newlineKind: 'lf',
    compiler: {
      overrideTsconfig: {
        compilerOptions: { strict: true, module: 'nodenext', target: 'esnext', types: ['node'] },
        files: [entry],
      },
    },
    apiReport: {
      enabled: true,
      reportFileName: 'nestjs-cyclone',
      reportFolder: join(root, 'test/package'),
      reportTempFolder: scratch,
    },
    messages: {
      compilerMessageReporting: { default: { logLevel: ExtractorLogLevel.Error } },
      extractorMessageReporting: {
        'ae-forgotten-export': { logLevel: ExtractorLogLevel.Error, addToApiReportFile: false },
      },
    },
  },
});

const write = process.argv.includes('--write');
const { succeeded } = Extractor.invoke(config, {
  localBuild: write,
  printApiReportDiff: !write,
});
rmSync(scratch, { recursive: true });
if (!succeeded) {
  console.error(
    'Export every type that a public signature names, then run `npm run api` and commit the report.',
  );
  process.exitCode = 1;
}
