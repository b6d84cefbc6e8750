import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { chart } from './chart.js';
import type { Row } from './results.js';

/** Replaces a group's figures in performance.md, between its markers, which are added at the end if missing. */
export async function writeFigures(docs: string, group: string, rows: Row[], figures: string): Promise<void> {
  const file = join(docs, 'performance.md');
  const [start, end] = [`<!-- bench:${group} -->`, `<!-- /bench:${group} -->`];
  const section = `${start}\n\n${figures}\n\n${end}`;
  await mkdir(docs, { recursive: true });
  const page = await readFile(file, { encoding: 'utf8', flag: 'a+' });
  const old = new RegExp(`${start}.*${end}`, 's');
  await writeFile(file, old.test(page) ? page.replace(old, () => section) : `${page}\n${section}\n`);
  if (group === 'core') await writeFile(join(docs, 'performance.svg'), chart(rows));
}
