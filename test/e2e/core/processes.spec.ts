import { expect, it } from 'vitest';
import { defineStep, type WorkerOptions } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, type TestDatabase } from '../../support/database.js';
import { spawnFixture } from '../../support/process.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { echo, flow, heldStep, notingStep, stepsOf } from './helpers.js';

const Quick = defineStep<unknown, unknown>('quick');
const Held = defineStep<unknown, unknown>('held');

function spawnWorker(db: TestDatabase, worker: WorkerOptions = {}) {
  const env = { DATABASE: db.url, SCHEMA: db.schema, NAME: 'child', WORKER: JSON.stringify(worker) };
  return spawnFixture(new URL('worker.fixture.ts', import.meta.url), env);
}

describeOnServer('workers in processes of their own', () => {
  it("another finishes a killed worker's run, and no finished step runs again", async () => {
    const Chain = flow('chain', (w) => w.step('c', Quick, w.step('b', Held, w.step('a', Quick, null))));
    const { cyclone, db } = await bootApp();
    const run = await cyclone.submit(Chain, null);
    const victim = await spawnWorker(db, { lease: '1.5s' });
    await victim.waitForLine(/start b/);
    victim.kill('SIGKILL');

    const seen: unknown[] = [];
    await bootApp({ db, providers: ['quick', 'held'].map((kind) => notingStep(kind, seen).provider) });
    expect(await run.result()).toBe('child');
    expect(seen).toEqual(['child', 'child']);
    expect(await stepsOf(db, run.id)).toMatchObject([
      { node_id: 'a', attempt: 1, reclaims: 0, lease_generation: '1' },
      { node_id: 'b', attempt: 1, reclaims: 1, lease_generation: '2' },
      { node_id: 'c', attempt: 1, reclaims: 0 },
    ]);
  });

  it('a frozen worker that wakes up changes nothing, and rejoins under a new id', async () => {
    const { cyclone, db } = await bootApp();
    const job = await cyclone.enqueue(Held, 'successor');
    const sleeper = await spawnWorker(db, { lease: '1.5s' });
    await sleeper.waitForLine(/start/);
    sleeper.kill('SIGSTOP');
    const held = heldStep();
    await bootApp({ db, providers: [held.provider] });
    await held.started();

    sleeper.kill('SIGUSR2');
    sleeper.kill('SIGCONT');
    await sleeper.waitForLine(/returning/);
    await until(() => countOf(db, `cyclone_live_workers WHERE pid = ${sleeper.pid} AND id > 1`));
    sleeper.kill('SIGTERM');
    // It ends by itself, so a stop leaves no handle open.
    expect(await sleeper.exited).toEqual({ code: 0, signal: null });
    expect(await stepsOf(db, job.id)).toMatchObject([{ state: 'running', lease_generation: '2' }]);
    held.open();
    expect(await job.result()).toBe('successor');
  });

  it('a step that crashes its process is discarded, and its neighbours all complete', async () => {
    // This fleet does not serve the kind, and sweeps it by the policy of the worker that died.
    const { cyclone, db } = await bootApp({ providers: [echo], worker: { maxReclaims: 0 } });
    const culprits = [false, false, true, false, false];
    const jobs = await cyclone.enqueueMany(defineStep<boolean>('neighbour'), culprits);
    for (let crash = 0; crash < 3; crash++) {
      const worker = await spawnWorker(db, { maxReclaims: 2 });
      expect(await worker.exited).toMatchObject({ signal: 'SIGKILL' });
      await db.query('UPDATE cyclone_workers SET expires_at = now() WHERE pid = $1', [worker.pid]);
    }
    await bootApp({ db, providers: [notingStep('neighbour').provider] });
    const states = await Promise.all(jobs.map((job) => job.finished()));
    expect(states).toEqual(culprits.map((isCulprit) => (isCulprit ? 'failed' : 'completed')));
    await expect(jobs[2]!.result()).rejects.toMatchObject({ failure: { code: 'MAX_RECLAIMS' } });
  });
});
