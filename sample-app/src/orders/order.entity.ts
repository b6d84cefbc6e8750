import { Column, CreateDateColumn, Entity, PrimaryColumn } from 'typeorm';
import type { Item } from './order.schema.js';

@Entity('sample_orders')
export class Order {
  @PrimaryColumn('uuid')
  id!: string;

  @Column('uuid')
  runId!: string;

  @Column('text')
  customer!: string;

  @Column('jsonb')
  items!: Item[];

  @Column('text')
  status!: 'placed' | 'paid' | 'shipped' | 'declined' | 'refunded';

  @Column('integer', { default: 0 })
  paidCents!: number;

  @CreateDateColumn({ type: 'timestamptz' })
  placedAt!: Date;
}
