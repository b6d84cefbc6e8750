import type { TestProject } from 'vitest/node';
import { findPostgresBinaries } from './postgres-binaries.js';
import { startPostgres } from './postgres.js';

/** Tests never pull the plug on this server, so it need not wait for the disk. */
export const SUITE_SETTINGS = { fsync: 'off', full_page_writes: 'off', max_connections: 400 };

/**
 * Picks the database of a test run: `DATABASE_URL`, else a throwaway server, else the embedded database,
 * which `CYCLONE_TEST_EMBEDDED=1` also selects.
 */
export default async function setup(project: TestProject) {
  const { CYCLONE_TEST_EMBEDDED, DATABASE_URL } = process.env;
  if (CYCLONE_TEST_EMBEDDED) return;
  if (DATABASE_URL) return project.provide('serverUrl', DATABASE_URL);
  if (!findPostgresBinaries()) return;

  const server = await startPostgres({ settings: SUITE_SETTINGS });
  project.provide('serverUrl', server.url);
  return () => server.dispose();
}

declare module 'vitest' {
  interface ProvidedContext {
    serverUrl?: string;
  }
}
