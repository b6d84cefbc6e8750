import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { select } from '../workloads/index.js';
import { writeFigures } from './document.js';
import { judge, type Row } from './results.js';

function row(name: string, figures: Record<string, number[] | 'void'>): Row {
  const rounds = Object.entries(figures).map(([engine, values]) => [
    engine,
    values === 'void' ? values : values.map((value) => ({ value })),
  ]);
  return { workload: select([name])[0]!, rounds: Object.fromEntries(rounds) };
}

describe("the benchmark's report", () => {
  it('compares medians with the best peer on Postgres, leaving Redis out', () => {
    const drain = row('drain', {
      cyclone: [900, 300, 100],
      'pg-boss': [200],
      dbos: [50],
      'bullmq-redis': [999],
    });
    expect(judge(drain, [drain])).toEqual({ ratio: 1.5, target: '2x best peer', met: false });
  });

  it('takes half the latency for twice as good', () => {
    const idle = row('idle-job', { cyclone: [1], 'pg-boss': [2], dbos: [8] });
    expect(judge(idle, [idle])).toMatchObject({ ratio: 2, met: true });
  });

  it("gives no verdict when a peer's trial was void", () => {
    const drain = row('drain', { cyclone: [900], 'pg-boss': 'void', dbos: [50] });
    expect(judge(drain, [drain])).toEqual({ target: '2x best peer' });
  });

  it('replaces the figures between its markers and keeps the prose', async () => {
    const docs = await mkdtemp(join(tmpdir(), 'cyclone-docs-'));
    onTestFinished(() => rm(docs, { recursive: true }));
    const page = (figures: string) =>
      `Before\n<!-- bench:core -->\n\n${figures}\n\n<!-- /bench:core -->\nAfter\n`;
    await writeFile(join(docs, 'performance.md'), page('old'));
    await writeFigures(docs, 'core', [row('drain', { cyclone: [1234], dbos: [50] })], 'new');
    expect(await readFile(join(docs, 'performance.md'), 'utf8')).toBe(page('new'));
    expect(await readFile(join(docs, 'performance.svg'), 'utf8')).toContain('>1,234<');
  });
});
