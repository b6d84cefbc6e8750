import { randomUUID } from 'node:crypto';
import { Injectable, NotFoundException } from '@nestjs/common';
import { CycloneClient } from 'nestjs-cyclone';
import { DataSource } from 'typeorm';
import { Checkout } from './checkout.workflow.js';
import { Order } from './order.entity.js';
import type { Approval, NewOrder } from './order.schema.js';

@Injectable()
export class OrdersService {
  constructor(
    private readonly dataSource: DataSource,
    private readonly cyclone: CycloneClient,
  ) {}

  /** One transaction, so there is never an order without its run, or a run without its order. */
  place(details: NewOrder): Promise<Order> {
    return this.dataSource.transaction(async (manager) => {
      const order = { ...details, id: randomUUID() };
      const run = await this.cyclone.submit(Checkout, order, { tx: manager });
      return manager.save(manager.create(Order, { ...order, runId: run.id, status: 'placed' }));
    });
  }

  async get(id: string): Promise<Order> {
    const order = await this.dataSource.manager.findOneBy(Order, { id });
    if (!order) throw new NotFoundException(`There is no order ${id}.`);
    return order;
  }

  latestOf(customer: string): Promise<Order | null> {
    return this.dataSource.manager.findOne(Order, { where: { customer }, order: { placedAt: 'DESC' } });
  }

  /** The signal's id makes a second decision on one order a repeat, which is dropped. */
  async decide(order: Order, approval: Approval): Promise<void> {
    await this.cyclone.run(order.runId).signal('approval', approval, { id: order.id });
  }
}
