import { Injectable } from '@nestjs/common';
import { Step } from 'nestjs-cyclone';
import type { Item } from './order.schema.js';

const TAX_RATE = 0.2;
const DELIVERY_CENTS = 499;
const FREE_DELIVERY_FROM_CENTS = 5000;

/** Amounts are in cents. */
@Injectable()
export class Pricing {
  @Step('subtotal')
  subtotal(items: Item[]): number {
    return items.reduce((sum, item) => sum + item.quantity * item.unitCents, 0);
  }

  @Step('tax')
  tax(subtotal: number): number {
    return Math.round(subtotal * TAX_RATE);
  }

  @Step('delivery-fee')
  deliveryFee(subtotal: number): number {
    return subtotal >= FREE_DELIVERY_FROM_CENTS ? 0 : DELIVERY_CENTS;
  }

  @Step('total')
  total([subtotal, tax, deliveryFee]: [number, number, number]): number {
    return subtotal + tax + deliveryFee;
  }
}
