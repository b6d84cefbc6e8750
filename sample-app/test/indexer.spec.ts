import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { IndexFolder } from '../src/indexer/index-folder.workflow.js';
import { startApp } from './start-app.js';

it('reports the size, hash and words of each file, across read chunks', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'cyclone-index-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const long = 'naïve '.repeat(30_000);
  await mkdir(join(folder, 'nested'));
  await writeFile(join(folder, 'empty.txt'), '');
  await writeFile(join(folder, 'nested', 'long.txt'), long);

  const { cyclone, tester } = await startApp();
  const run = await cyclone.submit(IndexFolder, folder);
  await tester.runUntilIdle();

  const sha256 = createHash('sha256').update(long).digest('hex');
  expect(await run.result()).toMatchObject({
    files: [
      { path: 'empty.txt', bytes: 0, words: 0 },
      { path: join('nested', 'long.txt'), bytes: 210_000, words: 30_000, sha256 },
    ],
    unreadable: [],
    words: 30_000,
  });
});
