import { Module } from '@nestjs/common';
import { CycloneModule } from 'nestjs-cyclone';
import { Carrier } from './carrier.steps.js';
import { Shipping } from './shipping.workflow.js';

@Module({ imports: [CycloneModule.forFeature({ workflows: [Shipping] })], providers: [Carrier] })
export class ShippingModule {}
