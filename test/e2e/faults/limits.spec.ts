import { expect, it } from 'vitest';
import { describeOnServer, testDatabase } from '../../support/database.js';
import { spawnFixture } from '../../support/process.js';

/** Runs a scenario in a process whose heap is capped, and gives what it printed. */
async function withHeapOf(megabytes: number, scenario: string) {
  const db = await testDatabase();
  const child = await spawnFixture(
    new URL('limits.fixture.ts', import.meta.url),
    { URL: db.url, SCHEMA: db.schema, NODE_OPTIONS: `--max-old-space-size=${megabytes}` },
    [scenario],
  );
  expect(await child.exited, child.lines.join('\n')).toEqual({ code: 0, signal: null });
  return JSON.parse(child.lines.at(-1)!);
}

describeOnServer('with memory capped', () => {
  it('each limit is met just under, and named in a refusal just over', async () => {
    const refusal = (limit: RegExp) => ['accepted', expect.stringMatching(limit)];
    expect(await withHeapOf(256, 'limits')).toEqual({
      payload: refusal(/16 MiB|16777216/),
      nesting: refusal(/200/),
      name: refusal(/limit of 200/),
      key: refusal(/limit of 1000/),
      nodes: refusal(/2,?000/),
      items: refusal(/limit is 1000000/),
    });
  });

  it('a worker gets through a backlog of payloads near the limit that is larger than its heap', async () => {
    expect(await withHeapOf(256, 'backlog')).toEqual({ completed: 24 });
  });
});
