import { Injectable } from '@nestjs/common';
import { CycloneClient } from 'nestjs-cyclone';
import type { Report } from '../indexer/files.steps.js';
import { IndexFolder } from '../indexer/index-folder.workflow.js';

/** Indexes a folder, one step a file, and prints the joined report. */
@Injectable()
export class FolderDemo {
  constructor(private readonly cyclone: CycloneClient) {}

  async run(folder: string): Promise<void> {
    const run = await this.cyclone.submit(IndexFolder, folder);
    console.log(`Indexing ${quote(folder)}, run ${run.id}`);
    for await (const { steps } of run.watch()) {
      const items = steps.find(({ nodeId }) => nodeId === 'index')?.items;
      if (items) console.log(`  ${items.completed + items.failed} of ${items.total} files`);
    }
    print(await run.result());
  }
}

function print({ files, unreadable, bytes, words }: Report): void {
  const row = (...cells: [string, number | string, number | string, string]): string =>
    [cells[0].padEnd(64), String(cells[1]).padStart(12), String(cells[2]).padStart(10), cells[3]].join(' ');
  console.log(row('SHA-256', 'bytes', 'words', 'file'));
  for (const file of files) console.log(row(file.sha256, file.bytes, file.words, quote(file.path)));
  for (const path of unreadable) console.log(`Could not read ${quote(path)}`);
  console.log(`Index completed: ${files.length} files, ${bytes} bytes, ${words} words`);
}

/** A file's name may hold control characters, which a terminal would obey. */
function quote(path: string): string {
  return path.replace(/\p{C}/gu, (character) => `\\u{${character.codePointAt(0)!.toString(16)}}`);
}
