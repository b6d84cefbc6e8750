import { InjectRepository } from '@nestjs/typeorm';
import { Step, type StepContext } from 'nestjs-cyclone';
import { And, LessThan, MoreThanOrEqual, Repository } from 'typeorm';
import { Order } from './order.entity.js';

const DAY = 86_400_000;

/** Runs once each midnight UTC, however many replicas there are. A day that the app slept through is made up. */
@Step('sales-report', { schedule: { cron: '0 0 * * *', missed: 'all' } })
export class SalesReport {
  constructor(@InjectRepository(Order) private readonly orders: Repository<Order>) {}

  async execute(_input: void, ctx: StepContext): Promise<{ orders: number; cents: number }> {
    const end = ctx.scheduledFor ?? new Date();
    const day = { placedAt: And(MoreThanOrEqual(new Date(end.getTime() - DAY)), LessThan(end)) };
    const [orders, cents] = await Promise.all([this.orders.countBy(day), this.orders.sum('paidCents', day)]);
    return { orders, cents: cents ?? 0 };
  }
}
