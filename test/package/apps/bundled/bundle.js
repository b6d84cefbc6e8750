import { build } from 'rolldown';

await build({
  input: 'dist/main.js',
  platform: 'node',
  // The optional peers of Nest, TypeORM and Cyclone are not installed.
  checks: { unresolvedImport: false },
  output: { file: 'bundle.cjs', format: 'cjs', minify: true, codeSplitting: false },
});
