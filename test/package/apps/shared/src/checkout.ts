import { Injectable } from '@nestjs/common';
import {
  CycloneClient,
  NonRetryableError,
  Step,
  stepOf,
  Workflow,
  type WorkflowBuilder,
} from 'nestjs-cyclone';

export interface Order {
  quantities: number[];
  at: Date;
}

@Injectable()
export class Prices {
  @Step('price')
  price(quantity: number): number {
    if (quantity < 1) throw new NonRetryableError('Nothing to price');
    return quantity * 2;
  }

  @Step('total', { transactional: true })
  total({ prices, at }: { prices: number[]; at: Date }): { total: number; at: Date } {
    return { total: prices.reduce((sum, price) => sum + price, 0), at };
  }
}

// Return types are left to inference, so that the app's declarations have to name Cyclone's types.
@Workflow('checkout')
export class Checkout {
  define(w: WorkflowBuilder<Order>) {
    const prices = w.forEach('price', w.input.get('quantities'), stepOf(Prices, 'price'));
    return w.step('total', stepOf(Prices, 'total'), { prices, at: w.input.get('at') });
  }
}

@Injectable()
export class Shop {
  constructor(private readonly cyclone: CycloneClient) {}

  order(quantities: number[]) {
    return this.cyclone.submit(Checkout, { quantities, at: new Date('2030-01-01') });
  }
}
