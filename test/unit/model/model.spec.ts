import { describe, expect, it } from 'vitest';
import type { RunEvent } from '../../../lib/run/events.js';
import { randomWorkflow } from './graphs.js';
import { Random } from './random.js';
import { endingOf, ROOT, World } from './world.js';

/** CYCLONE_MODEL_SEEDS=100000 makes a longer search. */
const SEEDS = Number(process.env.CYCLONE_MODEL_SEEDS ?? 1000);

function forSeeds(count: number, check: (seed: string) => void) {
  for (let seed = 0; seed < count; seed++) {
    try {
      check(String(seed));
    } catch (cause) {
      throw new Error(`Seed ${seed}: ${(cause as Error).message}`, { cause });
    }
  }
}

const ACTIONS: RunEvent[] = [
  { type: 'pause' },
  { type: 'pause' },
  { type: 'pause' },
  { type: 'resume' },
  { type: 'resume' },
  { type: 'retry' },
  { type: 'retry' },
  { type: 'cancel', compensate: true },
  { type: 'cancel', compensate: false },
  { type: 'signal', name: 'late', payload: '1' },
  { type: 'signal', name: 'go', payload: '2', id: 'once' },
];

/** Interferes at random with a run and its descendants, then lifts its own pauses and lets them end. */
function meddle(world: World, random: Random, replies: Set<string>) {
  const paused = new Set<string>();
  const eagerness = random.pick([2, 10, 30]);
  for (let turn = 0; turn < 120; turn++) {
    if (world.move() && !random.chance(eagerness)) continue;
    const runId = random.chance(75) ? ROOT : random.pick([...world.rows.runs.keys()]);
    const event = random.pick(ACTIONS);
    const reply = world.call(runId, event);
    replies.add(reply);
    if (reply === 'applied' && event.type === 'pause') paused.add(runId);
    if (reply === 'applied' && event.type === 'retry') world.retried = true;
  }
  for (const runId of paused) world.call(runId, { type: 'resume' });
  world.settle();
}

describe('random workflows', { timeout: 60_000 + SEEDS * 20 }, () => {
  it('keep every invariant and end, whatever callers do to them', () => {
    const seen = new Set<string>();
    forSeeds(SEEDS, (seed) => {
      const random = new Random(`order ${seed}`);
      const workflow = randomWorkflow(seed, { deadlines: true, compensations: random.chance(60) });
      const world = new World(workflow, seed, random, random.chance(10) ? 10 : undefined);
      meddle(world, random, seen);
      if (world.call(ROOT, { type: 'retry' }) === 'applied') meddle(world, random, seen);
      seen.add(world.root.state).add(`compensation ${world.root.progress.compensation}`);
      for (const feature of world.rows.runs.get(ROOT)!.graph.features) seen.add(feature);
    });
    const ends = [
      'completed',
      'failed',
      'cancelled',
      'compensation ran',
      'compensation failed',
      'compensation cancelled',
    ];
    const replies = ['compensated', 'has-parent', 'already-ending', 'duplicate', 'no-wait-left'];
    const features = ['child', 'forEach', 'wait', 'sleep', 'condition', 'deadline'];
    expect([...seen]).toEqual(expect.arrayContaining([...ends, ...replies, ...features]));
  });

  it('start nothing under a paused run, not even the compensation of a descendant that was stopping', () => {
    let held = 0;
    forSeeds(SEEDS / 2, (seed) => {
      const random = new Random(`stopping ${seed}`);
      const world = new World(randomWorkflow(seed, { deadlines: false, compensations: true }), seed, random);
      while (random.chance(90)) world.move();
      world.call(random.pick([...world.rows.runs.keys()]), { type: 'cancel', compensate: true });
      while (random.chance(40)) world.move();
      world.call(ROOT, { type: 'pause' });
      world.deliver();
      const { starts } = world;
      while (world.move());
      expect(world.starts).toBe(starts);
      if (
        [...world.rows.runs.values()].some(
          ({ run }) => run.parent && run.progress.ending && run.state === 'paused',
        )
      )
        held++;
      world.call(ROOT, { type: 'resume' });
      world.settle();
    });
    expect(held).toBeGreaterThan(0);
  });

  it('end the same way in any order of events, paused on the way or not', () => {
    forSeeds(SEEDS / 3, (seed) => {
      const workflow = randomWorkflow(seed, { deadlines: false, compensations: true });
      const calm = new World(workflow, seed, new Random(`calm ${seed}`));
      calm.settle();

      const random = new Random(`interrupted ${seed}`);
      const interrupted = new World(workflow, seed, random);
      for (let turn = 0; turn < 60; turn++) {
        if (random.chance(20)) interrupted.call(ROOT, { type: random.pick(['pause', 'resume']) });
        interrupted.move();
      }
      interrupted.call(ROOT, { type: 'resume' });
      interrupted.settle();
      expect(endingOf(interrupted)).toEqual(endingOf(calm));
    });
  });
});
