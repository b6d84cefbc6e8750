import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { defineStep } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, testDatabase } from '../../support/database.js';
import { bundleFixture, spawnFixture } from '../../support/process.js';

const app = ['--app', await bundleFixture(new URL('app.fixture.ts', import.meta.url))];

async function cyclone(args: string[], env: NodeJS.ProcessEnv = {}) {
  const child = await spawnFixture('src/cli/main.ts', { DATABASE_URL: '', ...env }, args);
  const { code } = await child.exited;
  return { code, output: child.lines.join('\n') };
}

describeOnServer('cyclone check', () => {
  it("fails on a danger, and runs neither the app's hooks nor its schema changes", async () => {
    const { db, cyclone: client } = await bootApp();
    const job = await client.enqueue(defineStep('import'), { file_id: 'a' });
    const renamed = { APP_DATABASE: db.url, APP_SCHEMA: db.schema, FIELD: 'fileId' };

    const refused = await cyclone(['check', ...app], renamed);
    expect(refused).toMatchObject({
      code: 1,
      output: expect.stringMatching(/DANGER .* silently lose file_id/),
    });
    expect(refused.output).toContain(job.id);
    const accepted = await cyclone(['check', ...app, '--json', '--dropped-field', 'import:file_id'], renamed);
    expect([accepted.code, JSON.parse(accepted.output)]).toEqual([
      0,
      { ok: true, findings: [], inputsChecked: 1 },
    ]);
    expect(await db.query(`SELECT to_regclass('note') AS note, count(*)::int FROM cyclone_workers`)).toEqual([
      { note: null, count: 0 },
    ]);
  });
});

describe('cyclone contract', () => {
  it('needs no database, and lets an unsafe change in only by force', async () => {
    const directory = await mkdtemp(join(tmpdir(), 'cyclone-contract-'));
    onTestFinished(() => rm(directory, { recursive: true }));
    const file = join(directory, 'contract.json');
    const contract = (FIELD: string, ...flags: string[]) =>
      cyclone(['contract', ...app, '--file', file, ...flags], { FIELD });

    expect(await contract('file_id')).toMatchObject({ code: 0 });
    for (const refused of await Promise.all([contract('fileId', '--check'), contract('fileId')])) {
      expect(refused).toMatchObject({ code: 1, output: expect.stringContaining('looks like a rename') });
    }
    expect(await readFile(file, 'utf8')).toContain('"file_id"');
    expect(await contract('fileId', '--force')).toMatchObject({ code: 0 });
    expect(await readFile(file, 'utf8')).toContain('"fileId"');
  });
});

describeOnServer('cyclone migrate', () => {
  it('shows what is pending, and applies it', async () => {
    const db = await testDatabase();
    const migrate = (...flags: string[]) =>
      cyclone(['migrate', '--database', db.url, '--schema', db.schema, ...flags]);
    expect(JSON.parse((await migrate('--status', '--json')).output)).toMatchObject({
      version: 0,
      pending: [{ version: 1 }],
    });
    expect(await migrate()).toMatchObject({ code: 0, output: expect.stringContaining('Applied 1') });
  });

  it('prints SQL that an app can boot on', async () => {
    const db = await testDatabase();
    await db.query((await cyclone(['migrate', '--sql', '--schema', db.schema])).output);
    const { engine } = await bootApp({ db, migrate: false });
    expect(await engine.migrator.status()).toMatchObject({ pending: [] });
  });
});
