import { createReadStream, openSync, readdirSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** One call of a handler that returned. Its `id` goes into the output, so the tables say which call counted. */
export interface Effect {
  type: 'effect';
  id: string;
  step: string;
  start: number;
  end: number;
}

/** What a producer did and was told. A call's `token` is in the input of each of its runs. */
type Testimony =
  | { type: 'asked'; token: string; count: number }
  | { type: 'acknowledged'; token: string; ids: string[]; duplicate: boolean; key?: string }
  | { type: 'refused'; token: string }
  | { type: 'signalled'; runId: string; value: string }
  | { type: 'cancelling' | 'cancelled'; runId: string }
  | { type: 'result'; runId: string; by: string };

export type Entry = Effect | Testimony;
export type Journal = (entry: Entry) => void;

/** Microseconds on the machine's monotonic clock, which all its processes share. */
export function now(): number {
  return Number(process.hrtime.bigint() / 1000n);
}

export function stepKey(runId: string, nodeId: string | null, item: number | null, kind: string): string {
  return `${runId} ${nodeId} ${item} ${kind}`;
}

/** An entry reaches the kernel before the call returns, so it outlives SIGKILL. */
export function openJournal(directory: string, name: string): Journal {
  const file = openSync(join(directory, name), 'a');
  return (entry) => void writeSync(file, `${JSON.stringify(entry)}\n`);
}

export async function readJournals(directory: string): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const name of readdirSync(directory)) {
    for await (const line of createInterface({ input: createReadStream(join(directory, name)) })) {
      // A kill can cut the last line short, before anything was done on the strength of it.
      if (line.endsWith('}')) entries.push(JSON.parse(line));
    }
  }
  return entries;
}
