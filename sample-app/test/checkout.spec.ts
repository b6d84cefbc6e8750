import { stepOf } from 'nestjs-cyclone';
import { expect, it } from 'vitest';
import { Checkout } from '../src/orders/checkout.workflow.js';
import { OrdersService } from '../src/orders/orders.service.js';
import { Payments } from '../src/orders/payments.steps.js';
import { Pricing } from '../src/orders/pricing.steps.js';
import { SalesReport } from '../src/orders/sales-report.step.js';
import { Carrier } from '../src/shipping/carrier.steps.js';
import { startApp } from './start-app.js';

const TWO_MUGS_CENTS = 2000 + 400 + 499;

async function placeOrder(quantity = 2) {
  const { app, cyclone, tester } = await startApp();
  const orders = app.get(OrdersService);
  const order = await orders.place({
    customer: 'tester',
    items: [{ sku: 'mug', quantity, unitCents: 1000 }],
  });
  return {
    cyclone,
    tester,
    orders,
    run: cyclone.run(order.runId),
    decide: (ok: boolean) => orders.decide(order, { ok }),
    reload: () => orders.get(order.id),
  };
}

it('charges and ships an approved order', async () => {
  const { tester, run, decide } = await placeOrder();
  await decide(true);
  await tester.advance('1m');
  expect(await run.result()).toEqual({
    status: 'shipped',
    paidCents: TWO_MUGS_CENTS,
    tracking: expect.stringMatching(/^CY-/),
  });
});

it('declines an order that nobody approves in three days', async () => {
  const { tester, reload } = await placeOrder();
  await tester.advance('71h');
  expect(await reload()).toMatchObject({ status: 'placed' });
  await tester.advance('1h');
  expect(await reload()).toMatchObject({ status: 'declined', paidCents: 0 });
});

it('refunds an order that is out of stock', async () => {
  const { tester, run, decide, reload } = await placeOrder(21);
  await decide(true);
  await tester.runUntilIdle();
  await expect(run.result()).rejects.toThrow('in stock');
  expect(await reload()).toMatchObject({ status: 'refunded', paidCents: 0 });
});

it('refunds an order when the carrier stays down', async () => {
  const { tester, decide, reload } = await placeOrder();
  const label = tester.stub(stepOf(Carrier, 'printLabel'), () =>
    Promise.reject(new Error('The carrier is down')),
  );
  await decide(true);
  await tester.advance('1h');
  expect(label.calls).toHaveLength(5);
  expect(await reload()).toMatchObject({ status: 'refunded' });
});

it('charges once though the worker dies during the charge', async () => {
  const { tester, decide, reload } = await placeOrder();
  tester.crash(stepOf(Payments, 'charge'));
  await decide(true);
  await tester.advance('1m');
  expect(await reload()).toMatchObject({ status: 'shipped', paidCents: TWO_MUGS_CENTS });
});

it('submits no run for an order that could not be saved', async () => {
  const { tester, orders } = await placeOrder();
  await expect(orders.place({ customer: null as never, items: [] })).rejects.toThrow(/customer/);
  expect(await tester.enqueued(Checkout)).toHaveLength(1);
});

it('delivers large orders for free', async () => {
  const { tester } = await startApp();
  expect(await tester.runStep(stepOf(Pricing, 'deliveryFee'), 5000)).toBe(0);
});

it("reports each day's sales", async () => {
  const { cyclone, tester, decide } = await placeOrder();
  await decide(true);
  await tester.advance('2d');
  const reports = await Promise.all(
    (await tester.enqueued(SalesReport)).map(({ id }) => cyclone.run(id).result()),
  );
  expect(reports).toHaveLength(2);
  expect(reports).toContainEqual({ orders: 1, cents: TWO_MUGS_CENTS });
});
