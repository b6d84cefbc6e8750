import { defineConfig } from 'vitest/config';
import { entryPoints } from './scripts/entry-points.js';
import { pagePlugin } from './scripts/page.js';
import { OmissionsReporter } from './test/support/omissions-reporter.js';

export default defineConfig({
  plugins: [pagePlugin],
  resolve: {
    alias: Object.entries(entryPoints).map(([name, file]) => ({
      find: new RegExp(`^${name}$`),
      replacement: file,
    })),
  },
  test: {
    include: ['test/**/*.spec.ts', 'sample-app/**/*.spec.ts'],
    exclude: ['**/node_modules/**', 'test/package/**'],
    globalSetup: ['test/support/global-setup.ts'],
    reporters: ['default', new OmissionsReporter()],
    // Most tests wait on the database, so even a two-core machine gains from a second file at a time.
    maxWorkers: '100%',
    // Generous on purpose: these only turn a hang into a failure.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    typecheck: { enabled: true, include: ['test/types/*.test-d.ts'], tsconfig: 'tsconfig.types.json' },
  },
});
