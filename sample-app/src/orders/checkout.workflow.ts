import { join, stepOf, Workflow, type NodeRef, type WorkflowBuilder } from 'nestjs-cyclone';
import { Shipping } from '../shipping/shipping.workflow.js';
import { CloseOrder, type Receipt } from './close-order.step.js';
import { Approval, type PlacedOrder } from './order.schema.js';
import { Payments } from './payments.steps.js';
import { Pricing } from './pricing.steps.js';
import { Reserve } from './reserve.step.js';

@Workflow('checkout')
export class Checkout {
  define(w: WorkflowBuilder<PlacedOrder>): NodeRef<Receipt> {
    const orderId = w.input.get('id');
    const items = w.input.get('items');

    // A diamond: the tax and the fee run side by side, and the total waits for both.
    const subtotal = w.step('subtotal', stepOf(Pricing, 'subtotal'), items);
    const tax = w.step('tax', stepOf(Pricing, 'tax'), subtotal);
    const fee = w.step('delivery-fee', stepOf(Pricing, 'deliveryFee'), subtotal);
    const cents = w.step('total', stepOf(Pricing, 'total'), join(subtotal, tax, fee));

    const approval = w.waitFor('approval', 'approval', {
      schema: Approval,
      timeout: '3d',
      onTimeout: 'continue',
    });

    // Without approval the charge is skipped, and so is all that depends on it. A later failure refunds it.
    const payment = w.step(
      'charge',
      stepOf(Payments, 'charge'),
      { orderId, cents },
      {
        when: approval.get('ok'),
        compensate: stepOf(Payments, 'refund'),
      },
    );
    const holds = w.forEach('reserve', items, Reserve, { after: [payment], concurrency: 5 });
    const parcel = w.child('ship', Shipping, { orderId, holds });

    return w.step('close', CloseOrder, { orderId, parcel: parcel.optional() });
  }
}
