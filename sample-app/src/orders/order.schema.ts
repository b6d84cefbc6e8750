import { z } from 'zod';

const Text = z.string().regex(/^\P{C}{1,100}$/u, 'Give 1 to 100 printable characters');

export const Item = z.object({
  sku: Text,
  quantity: z.int().min(1).max(100),
  unitCents: z.int().min(0).max(100_000),
});
export type Item = z.infer<typeof Item>;

export const NewOrder = z.object({ customer: Text, items: z.array(Item).min(1).max(100) });
export type NewOrder = z.infer<typeof NewOrder>;

export const Approval = z.object({ ok: z.boolean() });
export type Approval = z.infer<typeof Approval>;

export interface PlacedOrder extends NewOrder {
  id: string;
}

export interface Payment {
  orderId: string;
  cents: number;
}

export interface Hold {
  sku: string;
  quantity: number;
}
