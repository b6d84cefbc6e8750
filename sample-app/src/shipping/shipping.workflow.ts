import { defineWorkflow, stepOf, type WorkflowBuilder } from 'nestjs-cyclone';
import { Carrier, type Shipment } from './carrier.steps.js';

export const Shipping = defineWorkflow('shipping', (w: WorkflowBuilder<Shipment>) => {
  const parcel = w.step('label', stepOf(Carrier, 'printLabel'), w.input);
  // Long enough to stop the app mid-run and see it carry on at the next start.
  const pickup = w.sleep('pickup', '2s', { after: [parcel] });
  return w.step('hand-over', stepOf(Carrier, 'handOver'), parcel, { after: [pickup] });
});
