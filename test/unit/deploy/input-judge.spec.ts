import type { StandardSchemaV1 } from '@standard-schema/spec';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { InputJudge } from '../../../lib/deploy/check/input-judge.js';
import { encode } from '../../../lib/values/payload.js';

const Id = z.object({ id: z.string().optional() });
const withoutJsonSchema = ({ '~standard': { validate } }: StandardSchemaV1): StandardSchemaV1 => ({
  '~standard': { version: 1, vendor: 'other', validate },
});

describe.each([
  ['with', (schema: StandardSchemaV1) => schema],
  ['without', withoutJsonSchema],
])('fields that an input loses, %s a JSON Schema', (_, adapt) => {
  it.each<[string, StandardSchemaV1, unknown, string[]]>([
    ['a stripped field', Id, { old: 1 }, ['old']],
    ['one in a list', z.object({ rows: z.array(Id) }), { rows: [{ old: 1 }, { old: 2 }] }, ['rows[].old']],
    ['one beside a random default', z.object({ n: z.number().default(Math.random) }), { old: 1 }, ['old']],
    ['none that a transform reads', Id.transform(({ id }) => ({ key: id })), { id: 'a', old: 1 }, ['old']],
    ['none that is renamed first', z.preprocess((input: any) => ({ id: input.old }), Id), { old: 'a' }, []],
    ['none of a loose object', z.looseObject({}), { old: 1 }, []],
    [
      'none of an open field',
      z.object({ data: z.unknown(), at: z.date() }),
      { data: { a: 1 }, at: new Date() },
      [],
    ],
  ])('are %s', async (_, schema, input, lost) => {
    expect(await new InputJudge(adapt(schema)).judge({ json: encode(input) })).toEqual({ invalid: [], lost });
  });
});

it('counts a field as lost that the library keeps but the schema does not declare', async () => {
  const keeping = { '~standard': { ...Id['~standard'], validate: (value: unknown) => ({ value }) } };
  expect(await new InputJudge(keeping).judge({ json: '{"old":1}' })).toMatchObject({ lost: ['old'] });
});
