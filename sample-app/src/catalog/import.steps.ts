import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { defineStep, Step, type HandlerInputOf } from 'nestjs-cyclone';
import { Repository } from 'typeorm';
import { z } from 'zod';
import { Product } from './product.entity.js';

/** The first shape: a price in dollars. Nothing enqueues it now, but stored steps may still have it. */
export const ImportV1 = defineStep('import', {
  version: 1,
  input: z.object({ sku: z.string(), price: z.number() }),
});

/** Renaming `price` and changing its unit would break those stored steps, so it took a new version. */
export const ImportV2 = defineStep('import', {
  version: 2,
  input: z.object({
    sku: z.string().min(1).max(100),
    unitCents: z.int32().min(0),
    currency: z.string().length(3).default('USD'),
  }),
});

@Injectable()
export class Imports {
  constructor(@InjectRepository(Product) private readonly products: Repository<Product>) {}

  /** Delete this once `cyclone check` says that no work needs `import@v1`. */
  @Step(ImportV1)
  importV1({ sku, price }: HandlerInputOf<typeof ImportV1>): Promise<void> {
    return this.importV2({ sku, unitCents: Math.round(price * 100), currency: 'USD' });
  }

  @Step(ImportV2)
  async importV2(product: HandlerInputOf<typeof ImportV2>): Promise<void> {
    await this.products.upsert(product, ['sku']);
  }
}
