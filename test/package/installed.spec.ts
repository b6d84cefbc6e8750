import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { testDatabase } from '../support/database.js';
import { startProcess } from '../support/fixture-process.js';
import { commitWorkingTree, envOf, installApp, packTarball, run } from './host-app.js';

const nodes = [process.execPath, ...(process.env.CYCLONE_TEST_NODES?.split(delimiter) ?? [])]
  .filter(Boolean)
  .map((node) => [execFileSync(node, ['--version'], { encoding: 'utf8' }).trim(), node] as const);

const scratch = mkdtempSync(join(tmpdir(), 'cyclone-package-'));
afterAll(() => rm(scratch, { recursive: true, force: true }));

let packing: Promise<string> | undefined;
const tarball = () => (packing ??= packTarball(scratch));

/** What `apps/shared/src/main.ts` prints. */
const REPORT = {
  result: { total: 12, at: '2030-01-01T00:00:00.000Z' },
  failure: { name: 'RunFailedError', cause: 'NonRetryableError' },
  dashboard: { page: 200, script: 200, api: 200 },
};

/** An empty schema, and the environment in which an app or the CLI uses it. */
async function freshDatabase(node: string) {
  const { url, schema } = await testDatabase();
  if (!url) throw new Error('These tests need a server. Install PostgreSQL, or set DATABASE_URL.');
  const address = new URL(url);
  address.searchParams.set('options', `-c search_path=${schema}`);
  return { env: envOf(node, { DATABASE_URL: address.href }), url: address.href };
}

/** Installs an app before the suite, and gives its folder. */
function useApp(name: string, source: () => Promise<string>) {
  const folder = join(scratch, name);
  beforeAll(async () => installApp(name, folder, await source()));
  return folder;
}

function itRunsAWorkflow(app: string, node: string) {
  it('runs a workflow, serves the dashboard, and exits', async () => {
    const { env } = await freshDatabase(node);
    const { stdout } = await run(app, [node, 'dist/main.js'], env);
    expect(JSON.parse(stdout)).toEqual(REPORT);
  });
}

function itHasTheCli(app: string, node: string) {
  const bin = join(app, 'node_modules/.bin/cyclone');

  it('migrates, checks the app and reads the database with the CLI', async () => {
    const { env } = await freshDatabase(node);
    const cyclone = async (...args: string[]) =>
      JSON.parse((await run(app, [bin, ...args, '--json'], env)).stdout);

    await cyclone('migrate');
    expect(await cyclone('check', '--app', 'dist/app.module.js')).toMatchObject({ ok: true });
    await run(app, [node, 'dist/main.js'], env);
    expect(await cyclone('runs', '--state', 'completed')).toMatchObject([{ name: 'checkout' }]);
  });

  it('serves the dashboard with the CLI', async () => {
    const { env } = await freshDatabase(node);
    await run(app, [bin, 'migrate'], env);
    const cli = startProcess(bin, ['dashboard', '--port', '0', '--json'], env);
    onTestFinished(() => cli.kill('SIGKILL'));

    const { url } = JSON.parse(await cli.waitForLine(/"url"/));
    expect(await (await fetch(url)).text()).toContain('<script');
    cli.kill('SIGTERM');
    expect(await cli.exited).toMatchObject({ code: 0 });
  });
}

describe('Nest 12, ESM and TypeORM 1, from a git URL', () => {
  const app = useApp('nest12-esm', () => commitWorkingTree(scratch));

  describe.each(nodes)('on Node %s', (_version, node) => {
    itRunsAWorkflow(app, node);
    itHasTheCli(app, node);

    it('runs the test kit under Vitest', async () => {
      const { stdout } = await run(app, ['npm', 'test'], envOf(node));
      expect(stdout).toMatch(/Tests +1 passed/);
    });
  });
});

describe('Nest 11, CommonJS and TypeORM 0.3, with the oldest Nest, TypeORM and pg allowed', () => {
  const app = useApp('nest11-commonjs', tarball);

  it('has types for the module resolution of older apps', async () => {
    const flags = ['--noEmit', '--module', 'commonjs', '--moduleResolution', 'node10'];
    expect(await run(app, ['node_modules/.bin/tsc', ...flags])).toMatchObject({ stdout: '' });
  });

  describe.each(nodes)('on Node %s', (_version, node) => {
    itRunsAWorkflow(app, node);
    itHasTheCli(app, node);

    it('runs the test kit under Jest, and leaves no handle open', async () => {
      const { stderr } = await run(app, ['npm', 'test'], envOf(node));
      expect(stderr).toMatch(/Tests: +1 passed/);
      expect(stderr).not.toMatch(/open handle|did not exit/);
    });
  });
});

describe('an app with no DataSource and no optional peer', () => {
  const app = useApp('no-data-source', tarball);

  describe.each(nodes)('on Node %s', (_version, node) => {
    itRunsAWorkflow(app, node);

    it('mixes the ESM and CommonJS builds in one process', async () => {
      const { env } = await freshDatabase(node);
      const { stdout } = await run(app, [node, 'dist/both-builds.js'], env);
      expect(JSON.parse(stdout)).toEqual({ twoCopies: true, oneClient: true, result: 8, recognised: true });
    });
  });
});

describe('a bundled and minified app', () => {
  const app = useApp('bundled', tarball);

  it.each(nodes)("runs with no node_modules, on the app's DataSource, on Node %s", async (_version, node) => {
    const alone = mkdtempSync(join(scratch, 'alone-'));
    await cp(join(app, 'bundle.cjs'), join(alone, 'bundle.cjs'));
    const { url } = await freshDatabase(node);

    const { stdout } = await run(alone, [node, 'bundle.cjs'], envOf(node, { SHOP_DATABASE: url }));
    expect(JSON.parse(stdout)).toEqual(REPORT);
  });
});
