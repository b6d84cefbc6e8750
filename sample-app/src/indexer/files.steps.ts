import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { Injectable } from '@nestjs/common';
import { Step, type StepContext } from 'nestjs-cyclone';

export interface FileEntry {
  path: string;
  bytes: number;
  sha256: string;
  words: number;
}

export interface Report {
  files: FileEntry[];
  unreadable: string[];
  bytes: number;
  words: number;
}

@Injectable()
export class Files {
  /** Regular files only, relative to the folder. Links are not followed. */
  @Step('list-files', { retry: { attempts: 1 } })
  async list(folder: string): Promise<string[]> {
    const paths: string[] = [];
    const directories = [folder];
    for (const directory of directories) {
      for (const entry of await readdir(directory, { withFileTypes: true })) {
        if (entry.isDirectory()) directories.push(join(directory, entry.name));
        else if (entry.isFile()) paths.push(relative(folder, join(directory, entry.name)));
      }
    }
    return paths.sort();
  }

  /** Streams the file, so its size does not matter. */
  @Step('index-file', { retry: { attempts: 2 } })
  async index({ folder, path }: { folder: string; path: string }, ctx: StepContext): Promise<FileEntry> {
    const hash = createHash('sha256');
    const decoder = new TextDecoder();
    let bytes = 0;
    let words = 0;
    let previous = ' ';
    const count = (text: string): void => {
      // A word starts after white space, which may have ended the previous chunk.
      words += (previous + text).match(/\s\S/g)?.length ?? 0;
      previous = text.at(-1) ?? previous;
    };
    for await (const chunk of createReadStream(join(folder, path), {
      signal: ctx.signal,
    }) as AsyncIterable<Buffer>) {
      hash.update(chunk);
      bytes += chunk.length;
      count(decoder.decode(chunk, { stream: true }));
    }
    count(decoder.decode());
    return { path, bytes, sha256: hash.digest('hex'), words };
  }

  @Step('index-report')
  report([paths, entries]: [string[], (FileEntry | null)[]]): Report {
    const files = entries.filter((entry) => entry !== null);
    return {
      files,
      unreadable: paths.filter((_, index) => entries[index] === null),
      bytes: files.reduce((sum, file) => sum + file.bytes, 0),
      words: files.reduce((sum, file) => sum + file.words, 0),
    };
  }
}
