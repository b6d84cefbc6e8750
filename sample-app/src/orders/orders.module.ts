import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ShippingModule } from '../shipping/shipping.module.js';
import { Checkout } from './checkout.workflow.js';
import { CloseOrder } from './close-order.step.js';
import { Order } from './order.entity.js';
import { OrdersController } from './orders.controller.js';
import { OrdersService } from './orders.service.js';
import { Payments } from './payments.steps.js';
import { Pricing } from './pricing.steps.js';
import { Reserve } from './reserve.step.js';
import { SalesReport } from './sales-report.step.js';

@Module({
  imports: [TypeOrmModule.forFeature([Order]), ShippingModule],
  controllers: [OrdersController],
  providers: [OrdersService, Checkout, Pricing, Payments, Reserve, CloseOrder, SalesReport],
  exports: [OrdersService],
})
export class OrdersModule {}
