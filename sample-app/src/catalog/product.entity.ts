import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('sample_products')
export class Product {
  @PrimaryColumn('text')
  sku!: string;

  @Column('integer')
  unitCents!: number;

  @Column('text')
  currency!: string;
}
