import type { Address } from './addresses.js';

// Array parameters. The driver's own conversion runs two regular expressions on each element, and PostgreSQL
// reads ids and addresses several times faster in binary.

export type Scalar = string | number | boolean | null | undefined;

const HEADER_BYTES = 20;
const TID = { oid: 27, bytes: 6 };
const UUID = { oid: 2950, bytes: 16 };

/** For values that need no quoting. */
export function arrayOf(values: readonly Scalar[]): string {
  return `{${values.map((value) => value ?? 'NULL').join()}}`;
}

export function addressArray(addresses: readonly Address[]): Buffer {
  const array = binaryArray(TID, addresses.length);
  let offset = HEADER_BYTES;
  for (const address of addresses) offset = array.writeUIntBE(address, array.writeInt32BE(TID.bytes, offset), TID.bytes);
  return array;
}

export function idArray(ids: readonly string[]): Buffer {
  const array = binaryArray(UUID, ids.length);
  const length = UUID.bytes.toString(16).padStart(8, '0');
  array.write((length + ids.join(length)).replaceAll('-', ''), HEADER_BYTES, 'hex');
  return array;
}

/** One dimension, counted from 1, with no NULL. Each element follows as its length and then its bytes. */
function binaryArray({ oid, bytes }: typeof TID, count: number): Buffer {
  const array = Buffer.alloc(HEADER_BYTES + count * (4 + bytes));
  [1, 0, oid, count, 1].forEach((word, index) => array.writeInt32BE(word, index * 4));
  return array;
}
