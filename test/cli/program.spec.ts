import { once } from 'node:events';
import { get } from 'node:http';
import { rolldown } from 'rolldown';
import { describe, expect, it } from 'vitest';
import { NonRetryableError } from '../../src/index.js';
import { bootApp, handler } from '../support/app.js';
import { describeOnServer, testDatabase } from '../support/database.js';
import { freePort } from '../support/free-port.js';
import { spawnFixture } from '../support/process.js';
import { cli, MAIN, startCli } from './support.js';

describe('without a database', () => {
  it('gives help, and tells a wrong call by its exit code', async () => {
    expect(await cli(['--help'])).toMatchObject({ code: 0, stdout: expect.stringContaining('enqueue') });
    expect(await cli(['status'])).toMatchObject({ code: 2, stderr: expect.stringContaining('DATABASE_URL') });
    expect(await cli(['runs', 'lst'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("unknown command 'lst'"),
    });
    expect(await cli(['runs', '--state', 'broken'])).toMatchObject({ code: 2, stdout: '' });
  });

  it('loads no package but its parser before a command runs', async () => {
    const build = await rolldown({
      input: MAIN,
      external: (id, importer) => importer !== undefined && /^[@a-z]/.test(id),
      plugins: [{ name: 'eager-only', resolveDynamicImport: () => false }],
    });
    const [entry] = (await build.generate({})).output;
    expect(entry.imports.filter((name) => !name.startsWith('node:'))).toEqual(['commander']);
  });

  it('never prints a password', async () => {
    const url = `postgres://app:s3cr@t@127.0.0.1:${await freePort()}/app`;
    const results = await Promise.all([
      cli(['status', '--database', url]),
      cli(['status', `--databse=${url}`]),
      cli([url]),
      cli(['status', '--database', 'host=127.0.0.1 password=s3cr@t']),
    ]);
    expect(results.map(({ code }) => code)).toEqual([3, 2, 2, 2]);
    for (const { stdout, stderr } of results) expect(stdout + stderr).not.toContain('s3cr');
  });
});

describeOnServer('the program', () => {
  it('leaves an empty schema empty, and says how to fill it', async () => {
    const db = await testDatabase();
    expect(await cli(['status'], db)).toMatchObject({ code: 3, stderr: expect.stringContaining('migrate') });
    expect(await db.query('SELECT FROM pg_tables WHERE schemaname = $1', [db.schema])).toEqual([]);
  });

  it('keeps control characters and bidi overrides from the terminal, and intact for scripts', async () => {
    const text = 'a\x1b]0;title\x07\u009b2J\u202egnp.exe\rState  completed';
    const fail = handler('fail', () => Promise.reject(new NonRetryableError(text)));
    const { cyclone, db } = await bootApp({ providers: [fail] });
    const run = await cyclone.enqueue('fail', { [text]: text }, { metadata: { text } });
    await run.finished();

    const results = await Promise.all([
      cli(['runs', 'show', run.id, '--payloads', '--json'], db),
      cli(['runs', 'show', run.id, '--payloads'], db),
      cli(['runs', 'list'], db),
      cli(['enqueue', 'fail', '--wait'], db),
    ]);
    for (const { stdout, stderr } of results) {
      expect(stdout + stderr).toContain('gnp.exe');
      expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
    }
    expect(results[0].json.input).toEqual({ [text]: text });
  });

  it('is quiet when its reader has left', async () => {
    const { db } = await bootApp();
    const child = await startCli(['queues'], db);
    let stderr = '';
    child.stdout.destroy();
    child.stderr.on('data', (text) => (stderr += text));
    expect([await once(child, 'close'), stderr]).toEqual([[0, null], '']);
  });

  it('serves the dashboard on loopback, to loopback names only', async () => {
    const { db } = await bootApp();
    const args = ['dashboard', '--port=0', '--read-only', '--json', '--schema', db.schema];
    const child = await spawnFixture(MAIN, { DATABASE_URL: db.url }, args);
    const { url } = JSON.parse(await child.waitForLine(/url/));
    const statusFor = (host: string) =>
      new Promise((resolve) =>
        get(url, { headers: { host } }, (reply) => resolve(reply.resume().statusCode)),
      );

    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
    expect([await statusFor('localhost'), await statusFor('rebound.example')]).toEqual([200, 403]);
    expect(await (await fetch(`${url}api/session`)).json()).toMatchObject({ readOnly: true });
    child.kill('SIGINT');
    expect(await child.exited).toEqual({ code: 0, signal: null });
  });
});
