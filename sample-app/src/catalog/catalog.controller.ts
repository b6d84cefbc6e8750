import { BadRequestException, Body, Controller, Get, HttpCode, ParseArrayPipe, Post } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { CycloneClient, PayloadError, type InputOf } from 'nestjs-cyclone';
import { Repository } from 'typeorm';
import { ImportV2 } from './import.steps.js';
import { Product } from './product.entity.js';

@Controller('products')
export class CatalogController {
  constructor(
    @InjectRepository(Product) private readonly products: Repository<Product>,
    private readonly cyclone: CycloneClient,
  ) {}

  @Get()
  list(): Promise<Product[]> {
    return this.products.find({ order: { sku: 'ASC' }, take: 100 });
  }

  /** One job a product, all or none. The step's schema checks each as it is enqueued. */
  @Post()
  @HttpCode(202)
  async import(@Body(ParseArrayPipe) products: InputOf<typeof ImportV2>[]): Promise<{ runIds: string[] }> {
    try {
      const jobs = await this.cyclone.enqueueMany(ImportV2, products);
      return { runIds: jobs.map((job) => job.id) };
    } catch (error) {
      throw error instanceof PayloadError ? new BadRequestException(error.message) : error;
    }
  }
}
