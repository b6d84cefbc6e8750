import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { compileWorkflow } from '../../../lib/graph/compile.js';
import { Graph } from '../../../lib/graph/graph.js';
import { toMermaid } from '../../../lib/graph/mermaid.js';
import { join, oneOf } from '../../../lib/graph/reference.js';
import { defineStep } from '../../../lib/graph/step.js';
import {
  attachWorkflow,
  defineWorkflow,
  resolveWorkflow,
  type WorkflowBuilder,
} from '../../../lib/graph/workflow.js';
import { DefinitionError, UnknownWorkflowError } from '../../../lib/values/errors.js';
import { type Define, environment, graphOf } from './compiling.js';

const Shipping = defineWorkflow('shipping', { deadline: '1d' }, (w) => w.step('pack', 'pack', w.input));
const Silent = defineWorkflow('silent', (w) => void w.step('log', 'log'));
const Approval = z.object({ ok: z.boolean() });
const Charge = defineStep('charge', { version: 2, queue: 'money' });
const Checkout = defineWorkflow('checkout', (w: WorkflowBuilder<{ items: string[] }>) => {
  const approved = w.waitFor('approval', 'approved', { schema: Approval, timeout: '3d' }).get('ok');
  const payment = w.step('charge', Charge, w.input, {
    when: approved,
    priority: -0,
    retry: { delay: '2s' },
    compensate: { step: 'refund', queue: 'undo', timeout: 'none' },
  });
  const holds = w.forEach('reserve', w.input.get('items'), 'reserve', {
    input: (item) => ({ item, at: [new Date(0)] }),
  });
  const parcel = w.child('ship', Shipping, join(payment, holds));
  w.child('audit', Silent, undefined, { after: [w.sleep('rest', '2d', { after: [parcel] })] });
  return parcel;
});

describe('a compiled workflow', () => {
  const { graph, steps, children, signalSchemas } = compileWorkflow(Checkout, environment());

  it('has an edge for each use of a reference', () => {
    expect(graph.dependencies).toEqual([[], [0], [], [1, 2], [3], [4]]);
    expect(graph.dependents).toEqual([[1], [3], [3], [4], [5], []]);
    expect(graph.roots).toEqual([0, 2]);
    expect(graph.consumed).toEqual([true, true, true, true, false, false]);
    expect([graph.definition.result, graph.indexOf('ship'), graph.indexOf('nope')]).toEqual([3, 3, -1]);
  });

  it('is plain data', () => {
    expect(graph.nodes).toMatchObject([
      { signal: 'approved', timeout: { op: 'literal', value: '259200000' }, onTimeout: 'fail' },
      {
        step: {
          kind: 'charge@v2',
          routing: { queue: 'money' },
          nodeRouting: { priority: 0 },
          overrides: { retry: { delay: 2000 } },
        },
        compensate: { kind: 'refund', nodeRouting: { queue: 'undo' }, overrides: { timeout: 'none' } },
      },
      {
        input: {
          op: 'object',
          fields: [
            ['item', { op: 'item' }],
            ['at', { op: 'literal' }],
          ],
        },
      },
      { child: { name: 'shipping', needsResult: true } },
      { type: 'sleep' },
      { child: { name: 'silent', needsResult: false } },
    ]);
  });

  it('knows what it and its children need', () => {
    expect(graph.kinds).toEqual(['charge@v2', 'log', 'pack', 'refund', 'reserve']);
    expect(graph.features).toEqual([
      'child',
      'compensate',
      'condition',
      'deadline',
      'forEach',
      'sleep',
      'wait',
    ]);
    expect(steps).toEqual([Charge, 'refund', 'reserve', 'pack', 'log']);
    expect(children.map(({ declaration }) => declaration)).toEqual([Shipping, Silent]);
    expect(signalSchemas.get('approved')).toBe(Approval);
  });

  it('is the same graph when rebuilt from JSON with its keys reordered', () => {
    const stored = JSON.parse(JSON.stringify(graph.definition), (_, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).toReversed()) : value,
    );
    expect(new Graph(stored, graph.children)).toEqual(graph);
    expect(() => new Graph(stored, new Map())).toThrow(/"shipping", which is missing/);
  });

  it('is drawn with its labels as text', () => {
    expect(toMermaid(graph)).toContain('n0 -->|when| n1');
    expect(toMermaid(graph)).toContain('n3 -.-> n4');
    expect(toMermaid(graphOf((w) => w.step('"]<b>', 'a')))).toBe(
      'flowchart TD\n  n0["#34;#93;#60;b#62;<br/>a"]',
    );
  });
});

describe('compiling', () => {
  it('runs each define once', () => {
    const define = vi.fn<Define>((w) => w.step('a', 'a'));
    const child = defineWorkflow('child', define);
    const env = environment({ workflowNamed: (name) => (name === 'child' ? child : undefined) });
    const parent = defineWorkflow('parent', (w) => w.forEach('each', [w.child('one', child)], 'child'));
    expect(compileWorkflow(parent, env).graph.nodes[1]).toMatchObject({ child: { name: 'child' } });
    compileWorkflow('child', env);
    expect(define).toHaveBeenCalledOnce();
    expect(() => compileWorkflow('other', env)).toThrow(UnknownWorkflowError);
  });

  it("uses the app's instance of a class, or else a new one", () => {
    class Report {
      constructor(readonly kind = 'new') {}
      define(w: WorkflowBuilder) {
        w.step('a', this.kind);
      }
    }
    attachWorkflow(Report, 'report', {});
    expect(resolveWorkflow(Report)).toBe(resolveWorkflow(Report));
    expect(compileWorkflow(Report, environment()).graph.kinds).toEqual(['new']);
    expect(
      compileWorkflow(Report, environment({ instanceOf: () => new Report('given') })).graph.kinds,
    ).toEqual(['given']);
  });

  const chain =
    (length: number): Define =>
    (w) => {
      let last = w.input;
      for (let index = 0; index < length; index++) last = w.step(`n${index}`, 'a', last);
    };

  it('takes 2,000 nodes', () => {
    expect(graphOf(chain(2000)).nodes).toHaveLength(2000);
  });

  const Ping = defineWorkflow('ping', (w): void => void w.child('pong', Pong));
  const Pong = defineWorkflow('pong', (w): void => void w.child('ping', Ping));
  it.each<[RegExp, (w: any) => unknown]>([
    [/node "a": duplicate id/, (w) => w.step('a', 'a', w.step('a', 'a'))],
    [
      /another workflow, "test"/,
      (w) =>
        w.child(
          'c',
          defineWorkflow('inner', (inner) => inner.step('a', 'a', [join(w.input)])),
        ),
    ],
    [
      /item of forEach "each"/,
      (w) => w.forEach('each', [], 'a', { input: (item: unknown) => w.step('b', 'b', item) }),
    ],
    [/ping -> pong -> ping/, (w) => w.child('c', Ping)],
    [/"c" is read or returned/, (w) => w.child('c', Silent)],
    [/"silent" has no result/, (w) => w.step('a', 'a', w.forEach('each', [], Silent))],
    [/must not be async/, async (w) => w.step(await Promise.resolve('a'), 'a')],
    [/no nodes/, () => undefined],
    [/limit of 2000/, chain(2001)],
    [/unknown option "afer"/, (w) => w.step('a', 'a', 1, { afer: [] })],
    [/unknown option "retry"/, (w) => w.forEach('a', [], Shipping, { retry: {} })],
    [/sleep must be a duration/, (w) => w.sleep('a', 'a while')],
    [/timeout must be a duration/, (w) => w.waitFor('a', 'a', { timeout: new Date(NaN) })],
    [/when must be a reference/, (w) => w.step('a', 'a', 1, { when: true })],
    [/items must be an array/, (w) => w.forEach('a', 'abc', 'a')],
    [/Expected a step/, (w) => w.step('a', Shipping)],
    [/Expected a workflow/, (w) => w.child('a', Charge)],
    [/cannot be spread/, (w) => w.step('a', 'a', { ...w.input, more: 1 })],
    [/no value while define runs/, (w) => w.step('a', 'a', `id ${w.input}`)],
    [/cannot have the key "\$cy"/, (w) => w.step('a', 'a', { $cy: w.input })],
    [/another schema/, (w) => ['a', 'b'].forEach((id) => w.waitFor(id, 'go', { schema: z.string() }))],
    [/result must be a node/, (w) => w.step('a', 'a').get('b')],
    [/result must be a node/, (w) => oneOf(w.step('a', 'a'))],
    [/result must be a node/, (w) => ({ a: w.step('a', 'a') })],
  ])('refuses a mistake with %s', (message, define) => {
    expect(() => graphOf(define)).toThrow(DefinitionError);
    expect(() => graphOf(define)).toThrow(message);
  });

  it('refuses a literal that cannot be stored', () => {
    expect(() => graphOf((w) => w.step('a', 'a', { id: w.input, tags: new Set() }))).toThrow(/tags.*Set/);
  });
});
