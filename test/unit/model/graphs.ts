import { createHash } from 'node:crypto';
import { fromAll, join, oneOf, type NodeRef } from '../../../lib/graph/reference.js';
import { defineStep } from '../../../lib/graph/step.js';
import { defineWorkflow, type WorkflowDeclaration } from '../../../lib/graph/workflow.js';
import { canonical } from '../../../lib/values/payload.js';
import { Random } from './random.js';

const digest = (input: unknown) => createHash('sha256').update(canonical(input)).digest().readUInt16BE();

function fail(): never {
  throw new Error('As planned');
}

/** Each depends only on its input and on whether the run was retried, so the order of events changes no output. */
export const BEHAVIOURS: Record<string, (input: unknown, retried: boolean) => unknown> = {
  value: (input) => digest(input),
  flag: (input) => digest(input) % 3 > 0,
  list: (input) => Array.from({ length: digest(input) % 5 }, (_, item) => item),
  flaky: (input, retried) => (retried || digest(input) % 2 ? digest(input) : fail()),
  broken: fail,
  undo: (input) => (digest(input) % 8 ? null : fail()),
};

const STEPS: Record<string, any> = Object.fromEntries(
  Object.keys(BEHAVIOURS).map((name) => [name, defineStep(name)]),
);

export interface Shape {
  /** Whether a deadline may cut a run short, which makes its end depend on the order of events. */
  deadlines: boolean;
  compensations: boolean;
}

/** A workflow of every node type. A wait for `go` has no timeout; a wait for `late` has one. */
export function randomWorkflow(seed: string, shape: Shape, depth = 0): WorkflowDeclaration<any, any> {
  const deadline = new Random(`${seed} deadline`);
  const options = shape.deadlines && deadline.chance(20) ? { deadline: 1 + deadline.below(60) } : {};
  return defineWorkflow(`flow-${seed}`, (w: any) => define(w, seed, shape, depth), options);
}

function define(w: any, seed: string, shape: Shape, depth: number) {
  const random = new Random(seed);
  const nodes: NodeRef<any>[] = [];
  const flags: NodeRef<any>[] = [];
  const lists: NodeRef<any>[] = [];

  function input() {
    if (nodes.length === 0 || random.chance(25)) return random.pick([w.input, random.below(1000)]);
    const [a, b] = [random.pick(nodes), random.pick(nodes)];
    return random.pick([a, a, a.optional(), join(a, b), fromAll([a, b]), oneOf(a, b), { a, input: w.input }]);
  }

  function addNode(id: string) {
    const edges = {
      after: nodes.filter(() => random.chance(15)),
      onDepFailure: random.pick(['cancel', 'cancel', 'cancel', 'run', 'recover']),
      ...(flags.length > 0 && random.chance(35) && { [random.pick(['when', 'unless'])]: random.pick(flags) }),
    };
    const work = { ...edges, ...(shape.compensations && random.chance(45) && { compensate: STEPS.undo }) };
    const step =
      STEPS[random.pick(['value', 'value', 'value', 'value', 'flaky', 'flaky', 'flaky', 'broken'])];
    const child = () => randomWorkflow(`${seed}-${id}`, shape, depth + 1);
    const keep = (list: NodeRef<any>[], node: NodeRef<any>) => (list.push(node), node);
    const type = random.pick([
      'step',
      'step',
      'step',
      'flag',
      'list',
      'child',
      'each',
      'each',
      'wait',
      'sleep',
    ]);

    if (type === 'flag') return keep(flags, w.step(id, STEPS.flag, input(), work));
    if (type === 'list') return keep(lists, w.step(id, STEPS.list, input(), work));
    if (type === 'sleep') return w.sleep(id, random.below(20), edges);
    if (type === 'child' && depth < 2) return w.child(id, child(), input(), work);
    if (type === 'wait') {
      if (random.chance(50)) return w.waitFor(id, 'go', edges);
      const onTimeout = random.pick(['fail', 'continue']);
      return w.waitFor(id, 'late', { ...edges, timeout: 1 + random.below(20), onTimeout });
    }
    if (type !== 'each') return w.step(id, step, input(), work);
    const shared = input();
    const items = lists.length > 0 ? random.pick(lists) : [7, 8, 9, 10].slice(random.below(5));
    return w.forEach(id, items, depth < 2 && random.chance(35) ? child() : step, {
      ...work,
      input: (item: unknown) => ({ item, shared }),
      concurrency: random.pick([undefined, 1, 2]),
      onItemFailure: random.pick(['fail', 'continue']),
    });
  }

  const size = 1 + random.below(depth === 0 ? 9 : 4);
  for (let index = 0; index < size; index++) nodes.push(addNode(`n${index}`));
  return depth === 0 && random.chance(20) ? undefined : random.pick(nodes);
}
