import {
  Body,
  ConflictException,
  Controller,
  Get,
  HttpCode,
  Param,
  ParseUUIDPipe,
  Post,
  Sse,
  StandardSchemaValidationPipe,
  UsePipes,
  type MessageEvent,
} from '@nestjs/common';
import { CycloneClient, SignalRefusedError } from 'nestjs-cyclone';
import { from, map, type Observable } from 'rxjs';
import type { Order } from './order.entity.js';
import { Approval, NewOrder } from './order.schema.js';
import { OrdersService } from './orders.service.js';

@Controller('orders')
@UsePipes(StandardSchemaValidationPipe)
export class OrdersController {
  constructor(
    private readonly orders: OrdersService,
    private readonly cyclone: CycloneClient,
  ) {}

  @Post()
  place(@Body({ schema: NewOrder }) details: NewOrder): Promise<Order> {
    return this.orders.place(details);
  }

  @Get(':id')
  async show(@Param('id', ParseUUIDPipe) id: string): Promise<{ order: Order; run: object }> {
    const order = await this.orders.get(id);
    return { order, run: await this.cyclone.run(order.runId).describe() };
  }

  @Post(':id/approval')
  @HttpCode(202)
  async decide(
    @Param('id', ParseUUIDPipe) id: string,
    @Body({ schema: Approval }) approval: Approval,
  ): Promise<void> {
    try {
      await this.orders.decide(await this.orders.get(id), approval);
    } catch (error) {
      throw error instanceof SignalRefusedError ? new ConflictException(error.message) : error;
    }
  }

  @Sse(':id/events')
  async watch(@Param('id', ParseUUIDPipe) id: string): Promise<Observable<MessageEvent>> {
    const { runId } = await this.orders.get(id);
    return from(this.cyclone.run(runId).watch()).pipe(map((data) => ({ data })));
  }
}
