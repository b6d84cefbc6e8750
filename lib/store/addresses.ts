/**
 * Where a row lies in its table (its `ctid`), as one number that sorts as PostgreSQL does. Any update moves the
 * row and its old place is reused, so a write by an address from an earlier transaction must check what it finds.
 */
export type Address = number;

const SLOTS_A_BLOCK = 2 ** 16;

/** From the text `(block,slot)`. */
export function toAddress(tid: string): Address {
  const comma = tid.indexOf(',');
  return Number(tid.slice(1, comma)) * SLOTS_A_BLOCK + Number(tid.slice(comma + 1, -1));
}
