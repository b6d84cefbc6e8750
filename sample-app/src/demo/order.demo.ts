import { Injectable, type OnModuleInit } from '@nestjs/common';
import { CycloneClient, CycloneEvents, SignalRefusedError } from 'nestjs-cyclone';
import type { Order } from '../orders/order.entity.js';
import { OrdersService } from '../orders/orders.service.js';

const DEMO_ORDER = {
  customer: 'demo',
  items: [
    { sku: 'mug', quantity: 2, unitCents: 1250 },
    { sku: 'tea', quantity: 3, unitCents: 600 },
  ],
};

/** Takes one order from placing to shipping, or finishes the one that the last start left. */
@Injectable()
export class OrderDemo implements OnModuleInit {
  private unfinished?: Order;

  constructor(
    private readonly orders: OrdersService,
    private readonly cyclone: CycloneClient,
    private readonly events: CycloneEvents,
  ) {}

  /** Looks before the worker starts, since it may then finish the order at once. */
  async onModuleInit(): Promise<void> {
    const latest = await this.orders.latestOf(DEMO_ORDER.customer);
    if (latest?.status === 'placed' || latest?.status === 'paid') this.unfinished = latest;
  }

  async run(): Promise<void> {
    const steps = this.events.ofType('step.completed').subscribe(({ kind }) => console.log(`  ran ${kind}`));
    try {
      const order = this.unfinished ?? (await this.orders.place(DEMO_ORDER));
      console.log(`${this.unfinished ? 'Resumed' : 'Placed'} order ${order.id}, run ${order.runId}`);
      const run = this.cyclone.run(order.runId);
      await this.approve(order);
      const state = await run.finished();
      const result = state === 'completed' ? `: ${JSON.stringify(await run.result())}` : '';
      console.log(`Run ${run.id} ${state}${result}`);
    } finally {
      steps.unsubscribe();
    }
  }

  private async approve(order: Order): Promise<void> {
    try {
      await this.orders.decide(order, { ok: true });
    } catch (error) {
      // A resumed order may be past its approval already.
      if (!(error instanceof SignalRefusedError)) throw error;
    }
  }
}
