import { expect, it } from 'vitest';
import { SignalRefusedError, type RunHandle } from '../../../src/index.js';
import { decode, NOTHING } from '../../../lib/values/payload.js';
import { bootApp, handler, type TestApp } from '../../support/app.js';
import { describeOnServer, testDatabase } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { BEHAVIOURS, randomWorkflow } from '../../unit/model/graphs.js';
import { Random } from '../../unit/model/random.js';
import { endingOf, ROOT, World } from '../../unit/model/world.js';
import { ONCE } from './helpers.js';

const SEEDS = Number(process.env.CYCLONE_MODEL_SEEDS ?? 1000) / 10;

/** Answers every wait for `go`, and pauses and resumes at random, until all runs have ended. */
async function settle({ cyclone, db }: TestApp, runs: RunHandle[], random: Random) {
  await until(
    async () => {
      const interrupted = [random.pick(runs), random.pick(runs)];
      await Promise.all(interrupted.map((run) => run.pause()));
      const waits = await db.query(`
        SELECT r.id FROM cyclone_workflow_runs r JOIN cyclone_definitions d ON d.hash = r.definition,
          json_array_elements(d.definition -> 'nodes') WITH ORDINALITY n (node, place)
        WHERE r.marks LIKE '%w%' AND substr(r.marks, place::int, 1) = 'w' AND node ->> 'signal' = 'go'`);
      for (const { id } of waits) {
        await cyclone
          .run(id)
          .signal('go', 'went')
          .catch((error) => expect(error).toBeInstanceOf(SignalRefusedError));
      }
      await Promise.all(interrupted.map((run) => run.resume()));
      return (await countOf(db, 'cyclone_workflow_runs WHERE finished_at IS NULL')) === 0;
    },
    { timeout: 30_000 + SEEDS * 100 },
  );
}

async function storedEnding({ db }: TestApp, { id }: RunHandle) {
  const [{ state, marks }] = await db.query('SELECT state, marks FROM cyclone_workflow_runs WHERE id = $1', [
    id,
  ]);
  const nodes = await db.query(
    'SELECT state, output::text FROM cyclone_finished_steps WHERE run_id = $1 AND node >= 0 AND item = -1 ORDER BY node',
    [id],
  );
  const outputs = nodes.map((node) => (node.state === 'completed' ? decode(node.output ?? NOTHING) : null));
  return { state, marks, outputs };
}

describeOnServer('random workflows on three workers', () => {
  it('end as the model does, and again after a retry', { timeout: 60_000 + SEEDS * 200 }, async () => {
    let retried = false;
    const providers = Object.entries(BEHAVIOURS).map(([kind, act]) =>
      handler(kind, (input) => act(input, retried), ONCE),
    );
    const db = await testDatabase();
    const apps = await Promise.all(
      [0, 1, 2].map(() => bootApp({ db, providers, worker: { concurrency: 3 } })),
    );
    const app = apps[0]!;
    const random = new Random('agreement');
    const cases = await Promise.all(
      Array.from({ length: SEEDS }, async (_, index) => {
        const seed = String(index);
        // Whether an item completed before its neighbour failed is chance, and so is whether there is anything to undo.
        const compensations = index % 3 === 0;
        const workflow = randomWorkflow(seed, { deadlines: false, compensations });
        const run = await apps[index % 3]!.cyclone.submit(workflow, seed);
        return { seed, compensations, run, world: new World(workflow, seed, random) };
      }),
    );
    async function expectAgreement() {
      for (const { world } of cases) world.settle();
      await settle(
        app,
        cases.map(({ run }) => run),
        random,
      );
      for (const { seed, run, world } of cases) {
        expect(await storedEnding(app, run), `Seed ${seed}`).toEqual(endingOf(world));
      }
    }

    await expectAgreement();
    retried = true;
    for (const { run, world } of cases.filter(({ compensations }) => !compensations)) {
      world.retried = true;
      expect((await run.retry()).changed).toBe(world.call(ROOT, { type: 'retry' }) === 'applied');
    }
    await expectAgreement();
    expect(await countOf(db, 'cyclone_live_steps')).toBe(0);
    expect(app.logs.filter((line) => /could not/i.test(line))).toEqual([]);
  });
});
