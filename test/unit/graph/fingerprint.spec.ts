import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fromAll, join, oneOf } from '../../../lib/graph/reference.js';
import { defineWorkflow } from '../../../lib/graph/workflow.js';
import { graphOf } from './compiling.js';

type Ending = (w: any, a: any, z: any) => unknown;
const ending = (define: Ending) => graphOf((w) => define(w, w.step('a', 'a'), w.step('z', 'z')));
const child = (kind: string, literal = 1) => defineWorkflow('child', (w) => w.step('only', kind, literal));

describe('def_version', () => {
  it('differs for every change of topology', () => {
    const endings: Ending[] = [
      (w) => void w.step('n', 'k'),
      (w) => w.step('n', 'k'),
      (w) => w.step('m', 'k'),
      (w) => w.step('n', 'k@v2'),
      (w) => w.step('n', 'k', w.input),
      (w, a) => w.step('n', 'k', a),
      (w, a) => w.step('n', 'k', a.get('x')),
      (w, a) => w.step('n', 'k', a.get('y')),
      (w, a) => w.step('n', 'k', a.optional()),
      (w, a, z) => w.step('n', 'k', join(a, z)),
      (w, a, z) => w.step('n', 'k', join(z, a)),
      (w, a, z) => w.step('n', 'k', fromAll([a, z])),
      (w, a, z) => w.step('n', 'k', fromAll([z, a])),
      (w, a, z) => w.step('n', 'k', oneOf(a, z)),
      (w, a, z) => w.step('n', 'k', { x: a, y: z }),
      (w, a, z) => w.step('n', 'k', { x: z, y: a }),
      (w, a) => w.step('n', 'k', [1, a]),
      (w, a) => w.step('n', 'k', [a, 1]),
      (w, a) => w.step('n', 'k', 1, { after: [a] }),
      (w, a) => w.step('n', 'k', 1, { after: [a.optional()] }),
      (w, a) => w.step('n', 'k', 1, { when: a }),
      (w, a) => w.step('n', 'k', 1, { unless: a }),
      (w) => w.step('n', 'k', 1, { onDepFailure: 'run' }),
      (w) => w.step('n', 'k', 1, { compensate: 'undo' }),
      (w) => w.child('n', child('k')),
      (w) => w.child('n', child('k@v2')),
      (w, a) => w.forEach('n', a, 'k'),
      (w, _, z) => w.forEach('n', z, 'k'),
      (w, a) => w.forEach('n', a, 'k', { onItemFailure: 'continue' }),
      (w) => w.waitFor('n', 'go'),
      (w) => w.waitFor('n', 'stop'),
      (w) => w.waitFor('n', 'go', { onTimeout: 'continue' }),
      (w, a) => w.waitFor('n', 'go', { timeout: a }),
      (w) => w.sleep('n', 1),
      (w, a) => w.sleep('n', a),
    ];
    expect(new Set(endings.map((define) => ending(define).defVersion)).size).toBe(endings.length);
  });

  it.each<[string, Ending, Ending]>([
    ['literals', (w, a) => w.step('n', 'k', { a, n: 1 }), (w, a) => w.step('n', 'k', { a, n: 2, more: 3 })],
    ["a child's literals", (w) => w.child('n', child('k', 1)), (w) => w.child('n', child('k', 2))],
    ['the order of keys', (w, a, z) => w.step('n', 'k', { a, z }), (w, a, z) => w.step('n', 'k', { z, a })],
    [
      'the order of after',
      (w, a, z) => w.sleep('n', 1, { after: [a, z] }),
      (w, a, z) => w.sleep('n', 1, { after: [z, a, z] }),
    ],
    ['a sleep', (w) => w.sleep('n', '1s'), (w) => w.sleep('n', '2s')],
    ["a wait's timeout", (w) => w.waitFor('n', 'go'), (w) => w.waitFor('n', 'go', { timeout: '1d' })],
    [
      'routing and budgets',
      (w, a) => w.forEach('n', a, 'k'),
      (w, a) =>
        w.forEach('n', a, 'k', {
          queue: 'q',
          priority: 1,
          concurrency: 2,
          timeout: 5,
          retry: { attempts: 1 },
        }),
    ],
  ])('ignores %s, unlike the content hash', (_, before, after) => {
    expect(ending(after).defVersion).toBe(ending(before).defVersion);
    expect(ending(after).hash).not.toBe(ending(before).hash);
  });

  it('ignores the order in which nodes are declared', async () => {
    const ids = [0, 1, 2, 3, 4, 5];
    const edges = fc.tuple(...ids.map((id) => fc.shuffledSubarray(ids.slice(0, id))));
    const versionOf = (sources: number[][], order: number[]) =>
      graphOf((w) => {
        const nodes: any[] = [];
        const declare = (id: number): any =>
          (nodes[id] ??= w.step(`n${id}`, 'k', fromAll(sources[id]!.map(declare))));
        order.forEach(declare);
        return nodes[5];
      }).defVersion;
    await fc.assert(
      fc.property(
        edges,
        fc.shuffledSubarray(ids, { minLength: 6 }),
        (sources, order) => versionOf(sources, order) === versionOf(sources, ids),
      ),
      { seed: 7 },
    );
  });

  it('stays the same from release to release, since schedules are pinned to it', () => {
    const graph = ending((w, a, z) =>
      w.step('n', 'k', { pair: join(a.get('x'), z) }, { after: [w.waitFor('w', 'go')] }),
    );
    expect(graph.defVersion).toMatchInlineSnapshot(`"v1:d6c7a5998617381bbcf946534426dca9"`);
  });
});
