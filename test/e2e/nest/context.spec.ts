import { ClsModule, ClsService, ClsServiceManager, type ClsStore } from 'nestjs-cls';
import { DataSource, type EntityManager } from 'typeorm';
import { expect, it, onTestFinished } from 'vitest';
import { defineWorkflow, join, type ContextPropagation } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';

interface Store extends ClsStore {
  tenant?: string;
  manager?: EntityManager;
}

const cls = ClsServiceManager.getClsService<Store>();
const context: ContextPropagation<string> = {
  capture: () => cls.get()?.tenant,
  restore: (tenant, run) => cls.runWith({ tenant }, run),
};

it('restores a nestjs-cls value in every node, item and child, and leaks none between runs', async () => {
  const Child = defineWorkflow('child', (w) => w.step('who', 'who'));
  const Parent = defineWorkflow('parent', (w) =>
    w.step('all', 'echo', join(w.step('who', 'who'), w.forEach('each', [1], 'who'), w.child('child', Child))),
  );
  const { app, cyclone } = await bootApp({
    context,
    imports: [ClsModule.forRoot()],
    providers: [handler('who', () => cls.get()?.tenant ?? 'nobody'), handler('echo', (input) => input)],
    workflows: [Parent, Child],
  });
  const submitAs = (tenant: string) =>
    app.get<ClsService<Store>>(ClsService).runWith({ tenant }, () => cyclone.submit(Parent, null));
  const runs = await Promise.all([submitAs('a'), submitAs('b'), cyclone.submit(Parent, null)]);
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(
    ['a', 'b', 'nobody'].map((who) => [who, [who], who]),
  );
});

it('joins an ambient transaction unless the call opts out', async () => {
  const { cyclone, db } = await bootApp({
    ambientTransaction: () => cls.get()?.manager,
    providers: [handler('work', () => cls.get()?.manager === undefined)],
  });
  const dataSource = await new DataSource({ type: 'postgres', extra: db.poolConfig }).initialize();
  onTestFinished(() => dataSource.destroy());

  let optedOut: Promise<unknown> | undefined;
  const rolledBack = dataSource.transaction((manager) =>
    cls.runWith({ manager }, async () => {
      await cyclone.enqueue('work', 'rolled back');
      optedOut = cyclone.enqueue('work', 'opted out', { tx: null }).then((job) => job.result());
      throw new Error('undo');
    }),
  );
  await expect(rolledBack).rejects.toThrow('undo');
  // True: the handler did not inherit the async context of the call that woke the worker.
  expect(await optedOut).toBe(true);
  expect(await db.query('SELECT input FROM cyclone_steps')).toEqual([{ input: 'opted out' }]);
});
