import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/package/*.spec.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    reporters: ['verbose'],
    // An install from git also installs this repository's own tools, and builds it.
    hookTimeout: 600_000,
    testTimeout: 180_000,
  },
});
