import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { describeUnpooled, testDatabase } from '../support/database.js';
import { spawnFixture } from '../support/process.js';

const MAIN = 'sample-app/src/main.ts';

async function temporaryFolder() {
  const folder = await mkdtemp(join(tmpdir(), 'cyclone-sample-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

async function onServer() {
  const { url, schema } = await testDatabase();
  const scoped = new URL(url);
  scoped.searchParams.set('options', `-c search_path=${schema}`);
  return { DATABASE_URL: scoped.href, PORT: '0' };
}

it('finishes the run that a kill interrupted, on the embedded database, and goes on serving', async () => {
  const env = { DATABASE_URL: '', DATA_DIR: await temporaryFolder(), PORT: '0' };
  const first = await spawnFixture(MAIN, env);
  const [, orderId, runId] = /order (\S+), run (\S+)/.exec(await first.waitForLine(/^Placed/))!;
  await first.waitForLine(/ran print-label/);
  first.kill('SIGKILL');
  await first.exited;

  const second = await spawnFixture(MAIN, env);
  expect(await second.waitForLine(/completed/)).toContain(`Run ${runId} completed: {`);
  expect(second.lines).not.toContain('  ran charge');

  const url = (await second.waitForLine(/^Listening/)).split(' ').at(-1);
  const post = (path: string, body: unknown) =>
    fetch(url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  expect(await (await fetch(`${url}/orders/${orderId}`)).json()).toMatchObject({
    order: { status: 'shipped', paidCents: 5659 },
    run: { state: 'completed' },
  });
  expect((await post('/orders', { customer: 'a', items: [] })).status).toBe(400);
  const placed = await post('/orders', { customer: 'a', items: [{ sku: 'mug', quantity: 1, unitCents: 1 }] });
  const { id } = (await placed.json()) as { id: string };
  const events = await fetch(`${url}/orders/${id}/events`);
  expect((await post(`/orders/${id}/approval`, { ok: false })).status).toBe(202);
  const lastEvent = (await events.text()).trim().split('data: ').at(-1)!;
  expect(JSON.parse(lastEvent)).toMatchObject({ name: 'checkout', state: 'completed' });
});

describeUnpooled('on DATABASE_URL', () => {
  it('stops quietly on SIGTERM, and finishes that run at the next start', async () => {
    const env = await onServer();
    const first = await spawnFixture(MAIN, env);
    const runId = (await first.waitForLine(/^Placed/)).split(' ').at(-1);
    await first.waitForLine(/ran print-label/);
    first.kill('SIGTERM');
    await first.exited;
    expect(first.lines.join('\n')).not.toMatch(/error|closed/i);
    expect(await (await spawnFixture(MAIN, env)).waitForLine(/completed/)).toContain(runId);
  });

  it('indexes a folder and exits', async () => {
    const folder = await temporaryFolder();
    await writeFile(join(folder, 'a.txt'), 'one two three');
    const app = await spawnFixture(MAIN, await onServer(), [folder]);
    expect(await app.exited).toMatchObject({ code: 0 });
    expect(app.lines).toContain('  1 of 1 files');
    expect(app.lines.at(-1)).toBe('Index completed: 1 files, 13 bytes, 3 words');
  });

  it('names a folder that does not exist', async () => {
    const app = await spawnFixture(MAIN, await onServer(), [join(await temporaryFolder(), 'missing')]);
    expect(await app.exited).toMatchObject({ code: 1 });
    expect(app.lines.at(-1)).toMatch(/no such file or directory.*missing/);
  });
});
