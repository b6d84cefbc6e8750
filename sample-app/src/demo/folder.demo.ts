import { Injectable } from '@nestjs/common';
import { CycloneClient, CycloneEvents } from 'nestjs-cyclone';
import { filter, scan, throttleTime } from 'rxjs';
import type { Report } from '../indexer/files.steps.js';
import { IndexFolder } from '../indexer/index-folder.workflow.js';

const PROGRESS_INTERVAL = 250;

/** Indexes a folder, one step a file, and prints the joined report. */
@Injectable()
export class FolderDemo {
  constructor(
    private readonly cyclone: CycloneClient,
    private readonly events: CycloneEvents,
  ) {}

  async run(folder: string): Promise<void> {
    const run = await this.cyclone.submit(IndexFolder, folder);
    console.log(`Indexing ${quote(folder)}, run ${run.id}`);
    const progress = this.events
      .ofType('step.completed')
      .pipe(
        filter(({ runId, nodeId }) => runId === run.id && nodeId === 'index'),
        scan((count) => count + 1, 0),
        throttleTime(PROGRESS_INTERVAL),
      )
      .subscribe((count) => console.log(`  indexed ${count}`));
    print(await run.result().finally(() => progress.unsubscribe()));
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
