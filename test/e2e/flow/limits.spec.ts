import { describe, expect, it } from 'vitest';
import { defineStep, defineWorkflow, type StepOptions } from '../../../src/index.js';
import { bootApp, handler, type AppOptions } from '../../support/app.js';
import { countOf } from '../../support/rows.js';
import { allFinished, range } from '../../support/runs.js';
import { gate, until } from '../../support/until.js';
import { examined, untilCount } from './support.js';

const HOUR = 3_600_000;
const PARKED = `cyclone_steps WHERE state = 'pending' AND queue IS NOT NULL`;
const Call = defineStep<any, void>('call');
const Calls = defineWorkflow<any[], void[]>('calls', (w) =>
  w.forEach('each', w.input, Call, { concurrency: 1000 }),
);

/** Handlers that note their input, then wait for `release`. */
async function boot(steps: Record<string, StepOptions>, options: AppOptions = {}) {
  const held = gate();
  const started: any[] = [];
  const providers = Object.entries(steps).map(([name, step]) =>
    handler(name, (input) => (started.push(input), held.opened), step),
  );
  const app = await bootApp({ providers, worker: { concurrency: 20, shutdownTimeout: 1 }, ...options });
  return { ...app, started, release: held.open };
}

describe('concurrency limits', () => {
  it.each(['job', 'workflow step'])('gives each value of a key its own budget, for a %s', async (type) => {
    const { cyclone, db, started, release } = await boot({
      call: { concurrency: { limit: 2, key: 'to.id' } },
    });
    const ids = ['a', 7, 7.5, 5n, 'é'.repeat(5000), { deep: true }];
    const inputs = [
      ...ids.flatMap((id) => Array(4).fill({ to: { id } })),
      {},
      { to: null },
      { to: { id: null } },
      'text',
    ];
    const runs =
      type === 'job' ? await cyclone.enqueueMany(Call, inputs) : [await cyclone.submit(Calls, inputs)];
    await until(async () => started.length >= 14 && (await countOf(db, PARKED)) === 14);
    await examined(db);
    // oxlint-disable-next-line typescript/no-base-to-string -- some of these keys are objects on purpose
    expect(ids.map((id) => started.filter(({ to }) => String(to?.id) === String(id)).length)).toEqual(
      ids.map(() => 2),
    );
    expect(
      await countOf(db, '(SELECT DISTINCT coalesce(gate, concurrency_gate) FROM cyclone_live_steps) gates'),
    ).toBe(7);
    release();
    expect(new Set(await allFinished(runs))).toEqual(new Set(['completed']));
  });

  it('shares one budget between steps that give one name, and with an alias', async () => {
    const concurrency = { limit: 2, name: 'api' };
    const { cyclone, db, started, release } = await boot({
      read: { concurrency },
      write: { concurrency },
      sync: { concurrency: { limit: 1 }, aliases: ['copy'] },
    });
    const kinds = ['read', 'write', 'sync', 'copy'];
    const runs = await Promise.all(kinds.map((kind) => cyclone.enqueueMany(kind, range(3))));
    await until(async () => started.length >= 3 && (await countOf(db, PARKED)) === 9);
    expect(started).toHaveLength(3);
    release();
    await allFinished(runs.flat());
  });

  it('moves a saturated key out of the way of another', async () => {
    const { cyclone, db, started } = await boot({ call: { concurrency: { limit: 1, key: 'tenant' } } });
    await cyclone.submit(
      Calls,
      range(900).map(() => ({ tenant: 'big' })),
    );
    await cyclone.enqueueMany(
      Call,
      range(2000).map(() => ({ tenant: 'big' })),
    );
    await cyclone.enqueue(Call, { tenant: 'small' });
    await until(() => started.length === 2);
    await untilCount(db, `cyclone_steps WHERE state = 'available'`, 0);
    expect(started.map(({ tenant }) => String(tenant)).toSorted()).toEqual(['big', 'small']);
  });

  it('is not held up by steps of a paused queue', async () => {
    const { cyclone, release } = await boot({ call: { concurrency: { limit: 1 } } });
    release();
    await cyclone.queues.pause('paused');
    await cyclone.enqueueMany(Call, range(3), { queue: 'paused' });
    expect(await allFinished(await cyclone.enqueueMany(Call, range(3)))).toEqual(Array(3).fill('completed'));
  });

  it('passes on the room of a step that is cancelled, running or not', async () => {
    const { cyclone, started } = await boot({ call: { concurrency: { limit: 1 } } });
    const [running, parked] = await cyclone.enqueueMany(Call, range(3));
    await until(() => started.length === 1);
    await parked!.cancel();
    await running!.cancel();
    await until(() => started.length === 2);
    expect(started).toEqual([0, 2]);
  });

  it.each([
    ['raises', { concurrency: { limit: 4 } }, 4],
    ['removes', {}, 6],
  ])('releases parked steps when a build %s the limit', async (_, options, running) => {
    const old = await boot({ call: { concurrency: { limit: 1 } } });
    await old.cyclone.enqueueMany(Call, range(6));
    await until(() => old.started.length === 1);
    await old.cyclone.drain();
    await old.db.query('DELETE FROM cyclone_gate_checks');
    const { started } = await boot({ call: options }, { db: old.db });
    await until(() => started.length >= running);
    await untilCount(old.db, PARKED, 6 - running);
  });
});

describe('rate limits', () => {
  it('counts starts in a sliding window, for each key', async () => {
    const { cyclone, engine, db, started, release } = await boot({
      call: { rateLimit: { limit: 3, per: '1h', key: 'to' } },
    });
    release();
    const startedAfter = async (hours: number, count: number) => {
      await engine.advanceClock(hours * HOUR);
      await engine.runDue();
      await until(() => started.length >= count);
      await examined(db);
      await engine.runDue();
      expect(started).toHaveLength(count);
    };
    await cyclone.enqueueMany(Call, [{ to: 'a' }, { to: 'a' }]);
    await startedAfter(0, 2);
    await startedAfter(0.5, 2);
    await cyclone.enqueueMany(Call, [...Array(5).fill({ to: 'a' }), { to: 'b' }]);
    await startedAfter(0, 4);
    await startedAfter(0.6, 6);
    await startedAfter(0.5, 7);
    await startedAfter(0.6, 8);
    await startedAfter(2, 8);
    expect(await countOf(db, 'cyclone_rate_starts')).toBe(0);
  });

  it('obeys both limits of a step', async () => {
    const { cyclone, engine, db, started, release } = await boot({
      call: { concurrency: { limit: 2 }, rateLimit: { limit: 3, per: '1h' } },
    });
    const runs = await cyclone.enqueueMany(Call, range(6));
    await until(() => started.length === 2);
    release();
    await untilCount(db, `cyclone_live_steps WHERE state = 'pending' AND gate LIKE 'rateLimit:%'`, 3);
    await until(() => started.length === 3);
    await engine.advanceClock(HOUR + 1000);
    await allFinished(runs);
    expect(started.toSorted((a, b) => Number(a) - Number(b))).toEqual(range(6));
  });
});
