import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { root } from '../../scripts/entry-points.js';
import * as api from '../../src/index.js';
import { bootApp } from '../support/app.js';
import { readPage } from './pages.js';

const { tokens } = readPage(join(root, 'docs/reference.md'));

/** The rows of the first table under a heading, each cell as the names that it has in backticks. */
function tableUnder(heading: string): string[][][] {
  const start = tokens.findIndex((token) => token.type === 'heading' && token.text === heading);
  expect(start, `the heading "${heading}"`).not.toBe(-1);
  const table = tokens.slice(start).find((token) => token.type === 'table')!;
  return table.rows.map((row) =>
    row.map(({ text }) => [...text.matchAll(/`(.+?)`/g)].map(([, name]) => name!)),
  );
}

const namesUnder = (heading: string) => tableUnder(heading).flatMap(([names]) => names!);

describe('the reference', () => {
  it('lists every exported error with its code', () => {
    const exported = Object.values<any>(api)
      .filter((value) => value.prototype && api.CycloneError.isPrototypeOf(value))
      // Arguments that every constructor accepts: '1s' is also a duration.
      .map((type) => `${type.name} ${new type(type === api.KindRetiredError ? [] : '1s', {}).code}`);
    const listed = tableUnder('Errors').map(([name, code]) => `${name![0]} ${code![0]}`);
    expect(listed.sort()).toEqual(exported.sort());
  });

  it('lists the columns of the public views', async () => {
    const { db } = await bootApp();
    const columnsOf = async (view: string) => {
      const rows = await db.query(
        'SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0',
        [view],
      );
      return rows.map(({ attname }): string => attname).sort();
    };
    for (const view of [
      'cyclone_runs',
      'cyclone_steps',
      'cyclone_v_kinds',
      'cyclone_v_queues',
      'cyclone_schema_version',
    ]) {
      expect(namesUnder(view).sort(), view).toEqual(await columnsOf(view));
    }
    expect(await columnsOf('cyclone_schedules')).toEqual(
      expect.arrayContaining(namesUnder('cyclone_schedules')),
    );
  });

  it('lists the options that a step, a workflow and a call accept', async () => {
    const { cyclone } = await bootApp();
    const misspelt = { misspelt: true } as never;
    const calls = {
      'Step options': async () => api.defineStep('step', misspelt),
      'Workflow options': async () => api.defineWorkflow('workflow', () => {}, misspelt),
      'Call options': () => cyclone.enqueue(api.defineStep('step'), null, misspelt),
    };
    for (const [heading, call] of Object.entries(calls)) {
      const refusal = await call().then(String, String);
      const accepted = /The options are (.+)\./.exec(refusal)![1]!.split(', ');
      expect(new Set(namesUnder(heading).map((name) => name.split('.')[0])), heading).toEqual(
        new Set(accepted),
      );
    }
  });
});
