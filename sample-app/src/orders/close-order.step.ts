import { Step, type StepContext } from 'nestjs-cyclone';
import type { Parcel } from '../shipping/carrier.steps.js';
import { Order } from './order.entity.js';

export interface Receipt {
  status: 'shipped' | 'declined';
  paidCents: number;
  tracking: string | null;
}

@Step('close-order', { transactional: true })
export class CloseOrder {
  async execute(
    { orderId, parcel }: { orderId: string; parcel: Parcel | null },
    { manager }: StepContext,
  ): Promise<Receipt> {
    const status = parcel ? 'shipped' : 'declined';
    await manager.update(Order, orderId, { status });
    const { paidCents } = await manager.findOneByOrFail(Order, { id: orderId });
    return { status, paidCents, tracking: parcel?.tracking ?? null };
  }
}
