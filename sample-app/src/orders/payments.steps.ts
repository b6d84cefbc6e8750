import { Injectable } from '@nestjs/common';
import { Step, type Compensation, type StepContext } from 'nestjs-cyclone';
import { Order } from './order.entity.js';
import type { Payment } from './order.schema.js';

/** These steps are transactional: the order's row changes when the step completes, exactly once. */
@Injectable()
export class Payments {
  @Step('charge', { transactional: true })
  async charge(payment: Payment, { manager }: StepContext): Promise<Payment> {
    await manager.increment(Order, { id: payment.orderId }, 'paidCents', payment.cents);
    await manager.update(Order, payment.orderId, { status: 'paid' });
    return payment;
  }

  @Step('refund', { transactional: true })
  async refund({ output }: Compensation<Payment, Payment>, { manager }: StepContext): Promise<void> {
    await manager.decrement(Order, { id: output.orderId }, 'paidCents', output.cents);
    await manager.update(Order, output.orderId, { status: 'refunded' });
  }
}
