import { expect, it } from 'vitest';
import { CatalogController } from '../src/catalog/catalog.controller.js';
import { startApp } from './start-app.js';

it('imports products of the new shape, and those that an older build left waiting', async () => {
  const { app, tester } = await startApp();
  const catalog = app.get(CatalogController);
  await tester.inject('import@v1', { sku: 'mug', price: 12.5 });
  await catalog.import([{ sku: 'pot', unitCents: 3000 }]);
  await tester.runUntilIdle();
  expect(await catalog.list()).toEqual([
    { sku: 'mug', unitCents: 1250, currency: 'USD' },
    { sku: 'pot', unitCents: 3000, currency: 'USD' },
  ]);
});

it('refuses a whole batch with one bad product', async () => {
  const { app, tester } = await startApp();
  const batch = [
    { sku: 'pot', unitCents: 1 },
    { sku: 'lid', unitCents: -1 },
  ];
  await expect(app.get(CatalogController).import(batch)).rejects.toThrow(/unitCents/);
  expect(await tester.enqueued()).toEqual([]);
});
