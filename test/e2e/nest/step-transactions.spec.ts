import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource, type EntityManager } from 'typeorm';
import { expect, it, onTestFinished, vi } from 'vitest';
import { StepTransaction } from '../../../lib/store/connection/step-transaction.js';
import type { StepContext } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer, describeUnpooled, isPooled, testDatabase } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { gate, until } from '../../support/until.js';

const BURST = 300;

/** Each step of `write` stores its input and its transaction's id, and then does `more`. */
async function boot(more: (input: number, context: StepContext) => unknown = () => {}, concurrency = 2) {
  const db = await testDatabase();
  await db.query('CREATE TABLE writes (input int, xid xid8 DEFAULT pg_current_xact_id())');
  const write = async (input: number, context: StepContext) => {
    await context.manager.query(`INSERT INTO ${db.schema}.writes VALUES ($1)`, [input]);
    await more(input, context);
  };
  const app = await bootApp({
    db,
    imports: [TypeOrmModule.forRoot({ type: 'postgres', extra: db.poolConfig, poolSize: 3 })],
    providers: [handler('write', write, { transactional: true, retry: { attempts: 1 } })],
    worker: { concurrency },
  });
  return {
    ...app,
    dataSource: app.app.get(DataSource),
    written: async () => (await db.query('SELECT input FROM writes ORDER BY 1')).map(({ input }) => input),
    burst: async () => {
      await Promise.all(Array.from({ length: BURST }, (_, input) => app.cyclone.enqueue('write', input)));
      await until(async () => (await countOf(db, 'cyclone_finished_steps')) === BURST);
    },
  };
}

describeOnServer('transactional steps that follow one another', () => {
  it('each have a transaction of their own, so a failure undoes no other', async () => {
    const open = vi.spyOn(StepTransaction, 'open');
    onTestFinished(() => open.mockRestore());
    const { burst, written, db } = await boot((input) => {
      if (input % 10 === 3) throw new Error('undone');
    });
    await burst();

    const kept = Array.from({ length: BURST }, (_, input) => input).filter((input) => input % 10 !== 3);
    expect(await written()).toEqual(kept);
    expect(await countOf(db, '(SELECT DISTINCT xid::text FROM writes) x')).toBe(kept.length);
    // The others were opened by the commit before them.
    expect(open.mock.calls.length < BURST).toBe(!isPooled);
  });

  it("refuse an earlier step's manager, for queries and for enqueues", async () => {
    let earlier: EntityManager | undefined;
    const answers: string[] = [];
    const { burst, cyclone, db } = await boot(async (_, { manager }) => {
      const stale = earlier;
      earlier = manager;
      if (!stale) return;
      const tries = [stale.query('SELECT 1'), cyclone.enqueue('leaked', null, { tx: stale })];
      for (const { status } of await Promise.allSettled(tries)) answers.push(status);
    }, 1);
    await burst();

    expect(answers).toEqual(Array(2 * (BURST - 1)).fill('rejected'));
    expect(await countOf(db, `cyclone_steps WHERE kind = 'leaked'`)).toBe(0);
  });

  it("leave the app's pool whole, with no transaction open", async () => {
    const { burst, dataSource } = await boot();
    await burst();

    const pool = (dataSource.driver as any).master;
    await until(() => pool.idleCount === pool.totalCount);
    const clients = await Promise.all([pool.connect(), pool.connect(), pool.connect()]);
    await Promise.all(clients.map((client) => client.query('SELECT')));
    const states = clients.map((client) => client.getTransactionStatus());
    for (const client of clients) client.release();
    expect(states).toEqual(['I', 'I', 'I']);
  });

  it("keep a subscriber's query after the commit out of the next transaction", async () => {
    const { burst, dataSource, db } = await boot((input) => {
      if (input % 2 === 1) throw new Error('undone');
    });
    await db.query('CREATE TABLE commits ()');
    dataSource.subscribers.push({
      afterTransactionCommit: ({ manager }) =>
        manager.query(`INSERT INTO ${db.schema}.commits DEFAULT VALUES`),
    });
    await burst();

    await until(async () => (await countOf(db, 'commits')) === BURST / 2);
    expect(await countOf(db, 'writes')).toBe(BURST / 2);
  });
});

describeUnpooled('a connection that turns read-only between two transactional steps', () => {
  it('costs the second no attempt', async () => {
    // From the commit on, it behaves as a connection to a demoted primary does.
    const demote = 'SET default_transaction_read_only = on';
    const { burst, written } = await boot((input, { manager }) => input === 20 && manager.query(demote));
    await burst();

    expect(await written()).toHaveLength(BURST);
  });
});

describeOnServer("a transactional step's commit", () => {
  async function commitAfter(change: string) {
    const [started, changed] = [gate(), gate()];
    const app = await boot(async () => {
      started.open();
      await changed.opened;
    });
    const run = await app.cyclone.enqueue('write', 1);
    await started.opened;
    await app.db.query(`UPDATE cyclone_live_steps SET ${change}`);
    changed.open();
    return { ...app, run };
  }

  it('finds a row that has moved', async () => {
    const { run, written } = await commitAfter('priority = priority + 1');
    await run.result();
    expect(await written()).toEqual([1]);
  });

  it('is refused under a lease that is gone', async () => {
    const { close, written, db } = await commitAfter('lease_generation = lease_generation + 1');
    await close();
    expect(await written()).toEqual([]);
    expect(await countOf(db, 'cyclone_finished_steps')).toBe(0);
  });
});
