import { NonRetryableError, Step } from 'nestjs-cyclone';
import type { Hold, Item } from './order.schema.js';

/** The sample's warehouse has this many of everything. */
const STOCK = 20;

@Step('reserve')
export class Reserve {
  execute({ sku, quantity }: Item): Hold {
    if (quantity > STOCK) throw new NonRetryableError(`Only ${STOCK} of ${sku} are in stock.`);
    return { sku, quantity };
  }
}
