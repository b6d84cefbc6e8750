import { expect, it } from 'vitest';
import { bootApp } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { spawnFixture, type FixtureProcess } from '../../support/process.js';
import { until } from '../../support/until.js';
import { info, runsOf, series } from './support.js';

const GRAPHS = {
  old: ['import import@v1', 'parse parse'],
  new: ['import import@v2', 'parse parse', 'verify parse'],
};
type Build = keyof typeof GRAPHS;

async function stop(pod: FixtureProcess) {
  pod.kill('SIGTERM');
  expect(await pod.exited).toMatchObject({ code: 0 });
}

describeOnServer('a deploy under load, with real processes', () => {
  it('rolls forward, restarts an old pod, loses one and rolls back, and loses no step or slot', async () => {
    const operator = await bootApp();
    const { db, cyclone } = operator;
    const pods: FixtureProcess[] = [];
    async function start(build: Build) {
      const env = { BUILD: build, DATABASE_URL: db.url, SCHEMA: db.schema };
      const pod = await spawnFixture(new URL('pod.fixture.ts', import.meta.url), env);
      pods.push(pod);
      await pod.waitForLine(/^ready$/);
      return pod;
    }
    /** Waits for a further slot, fired with this build's input. */
    async function fires(build: Build) {
      const after = (await info(operator, 'sync')).lastFireAt?.getTime() ?? 0;
      const fired = `SELECT FROM cyclone_workflow_runs WHERE input::jsonb = to_jsonb($1::text) AND (context ->> 'scheduledFor')::float8 > $2`;
      await until(async () => (await db.query(fired, [build, after])).length > 0, {
        message: `a slot of the ${build} build`,
      });
    }
    const unfinished = async (kind: string) =>
      (await db.query(`SELECT FROM cyclone_v_kinds WHERE kind LIKE $1 AND unfinished > 0`, [kind])).length >
      0;

    const [old1, old2] = await Promise.all([start('old'), start('old')]);
    await fires('old');

    const new1 = await start('new');
    await stop(old1);
    await fires('new');

    // The restarted old pod takes the pin, and dies holding it, with steps running.
    await stop(old2);
    const restarted = await start('old');
    await fires('old');
    await until(async () => {
      restarted.kill('SIGSTOP');
      const held = await db.query(
        'SELECT FROM cyclone_live_steps s JOIN cyclone_workers w ON w.id = s.worker_id WHERE w.pid = $1',
        [restarted.pid],
      );
      restarted.kill(held.length > 0 ? 'SIGKILL' : 'SIGCONT');
      return held.length > 0;
    });
    await fires('new');

    // The new pod stays until the work that only it can do is done.
    const rolledBack = await start('old');
    new1.kill('SIGUSR2');
    await new1.waitForLine(/^quiet$/);
    await until(async () => !(await unfinished('import@v2')));
    await stop(new1);
    await fires('old');

    rolledBack.kill('SIGUSR2');
    await rolledBack.waitForLine(/^quiet$/);
    await cyclone.schedules.pause('sync');
    await until(async () => !(await unfinished('%')));
    await stop(rolledBack);

    const runs = await runsOf(operator);
    expect(runs.filter(({ state }) => state !== 'completed')).toEqual([]);
    const submitted = pods.flatMap(({ lines }) =>
      lines.flatMap((line) => /^submitted (.+)/.exec(line)?.[1] ?? []),
    );
    const ids = new Set(runs.map(({ id }) => id));
    expect(submitted.length).toBeGreaterThan(50);
    expect(submitted.filter((id) => !ids.has(id))).toEqual([]);

    const slots = runs.map(({ slot }) => slot).filter((slot) => slot !== null);
    expect(slots).toEqual(series(slots[0]!, slots.length, 1000));
    expect(await info(operator, 'sync')).toMatchObject({
      lastFireAt: new Date(slots.at(-1)!),
      skipped: [],
      lastError: null,
    });

    const shapes = await db.query(`
      SELECT DISTINCT r.input AS build, r.def_version, array_agg(s.node_id || ' ' || s.kind ORDER BY s.node_id) AS nodes,
        bool_and(s.state = 'completed') AS completed
      FROM cyclone_runs r JOIN cyclone_steps s ON s.run_id = r.id GROUP BY r.id, r.input, r.def_version ORDER BY 1`);
    expect(shapes).toMatchObject([
      { build: 'new', nodes: GRAPHS.new, completed: true },
      { build: 'old', nodes: GRAPHS.old, completed: true },
    ]);
  }, 90_000);
});
