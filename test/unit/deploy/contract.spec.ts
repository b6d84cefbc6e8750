import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { compareContracts } from '../../../lib/deploy/contract/compare.js';
import { contractOf, formatContract, parseContract } from '../../../lib/deploy/contract/contract.js';
import { Registry } from '../../../lib/registry/registry.js';
import { defineStep, type StepOptions } from '../../../src/index.js';

function contract(...versions: StepOptions[]) {
  const registry = new Registry({});
  for (const options of versions)
    registry.addHandler({ declaration: defineStep('import', options), source: 'Import', invoke() {} });
  return parseContract(formatContract(contractOf(registry)), 'contract');
}

const worst = (before: StepOptions[], after: StepOptions[]) => {
  const severities = compareContracts(contract(...before), contract(...after)).map(
    ({ severity }) => severity,
  );
  return (['danger', 'warning'] as const).find((severity) => severities.includes(severity)) ?? 'safe';
};

const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
});
const shape = (tag: string, field: string) => z.object({ type: z.literal(tag), [field]: z.string() });
const Base = z.object({
  id: z.string(),
  note: z.string().optional(),
  size: z.int().min(1),
  mode: z.enum(['fast', 'slow']),
  rows: z.array(z.object({ sku: z.string() })),
  pair: z.tuple([z.string(), z.number()]),
  tags: z.record(z.string(), z.number()),
  source: z.discriminatedUnion('type', [shape('url', 'url'), shape('file', 'path')]),
  owner: z.email().nullable(),
  at: z.date(),
  tree: Tree,
});

describe('a change to an input schema', () => {
  it.each([
    ['safe', 'nothing', Base],
    ['safe', 'an optional field', Base.extend({ limit: z.number().optional() })],
    ['safe', 'a field with a default', Base.extend({ limit: z.number().default(1) })],
    ['safe', 'a wider type', Base.extend({ size: z.number().nullable(), mode: z.string() })],
    ['safe', 'another choice', Base.extend({ mode: z.enum(['fast', 'slow', 'idle']) })],
    ['warning', 'an optional field removed', Base.omit({ note: true })],
    ['danger', 'a required field removed', Base.omit({ id: true })],
    ['danger', 'a field with no default', Base.extend({ limit: z.number() })],
    ['danger', 'a field made required', Base.extend({ note: z.string() })],
    [
      'danger',
      'an optional field renamed',
      Base.omit({ note: true }).extend({ remark: z.string().optional() }),
    ],
    ['danger', 'another type', Base.extend({ id: z.number() })],
    [
      'danger',
      'a rename in a list',
      Base.extend({ rows: z.array(z.object({ code: z.string().optional() })) }),
    ],
    [
      'danger',
      'a rename in a union',
      Base.extend({ source: z.union([shape('url', 'href'), shape('file', 'path')]) }),
    ],
    ['danger', 'a swap in a tuple', Base.extend({ pair: z.tuple([z.number(), z.string()]) })],
    ['danger', 'another type in a record', Base.extend({ tags: z.record(z.string(), z.string()) })],
    ['danger', 'a choice removed', Base.extend({ mode: z.enum(['fast']) })],
    ['danger', 'null removed', Base.extend({ owner: z.email() })],
    ['danger', 'a stricter bound', Base.extend({ size: z.int().min(2) })],
  ])('is %s with %s', (expected, _, input) => {
    expect(worst([{ input: Base }], [{ input }])).toBe(expected);
  });

  it('is a warning where the library exports no JSON Schema', () => {
    const input = {
      '~standard': { version: 1, vendor: 'other', validate: (value: unknown) => ({ value }) },
    } as const;
    expect(contract({ input }).kinds).toEqual({ import: { input: null } });
    expect(worst([{ input }], [{ input }])).toBe('warning');
  });
});

describe('a new version', () => {
  const v1 = { version: 1, input: z.object({ file_id: z.string() }), output: z.object({ rows: z.number() }) };
  const v2 = { version: 2, input: z.object({ fileId: z.string() }) };
  const upgradeFrom = { 'import@v1': () => ({ fileId: 'a' }) };

  it.each<[string, string, StepOptions[]]>([
    ['safe', 'beside the old one', [v1, v2]],
    [
      'safe',
      'that upgrades the old one',
      [{ ...v2, upgradeFrom, output: v1.output.extend({ bytes: z.number() }) }],
    ],
    ['warning', 'that upgrades the old one to another output', [{ ...v2, upgradeFrom, output: z.number() }]],
    ['danger', 'in place of the old one', [v2]],
    ['danger', 'that takes the old one as an alias', [{ ...v2, aliases: ['import@v1'] }]],
  ])('is %s %s', (expected, _, after) => {
    expect(worst([v1], after)).toBe(expected);
  });
});

it.each(['', 'null', '{"format":2}', '{"format":1,"kinds":{"a":null},"workflows":{}}'])(
  'refuses %j as a contract',
  (text) => {
    expect(() => parseContract(text, 'file.json')).toThrow(/file.json is not a contract/);
  },
);
