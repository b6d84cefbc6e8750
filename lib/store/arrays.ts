import type { Address } from './addresses.js';

// Array parameters. The driver's own conversion runs two regular expressions on each element, and PostgreSQL
// reads ids and addresses several times faster in binary.

export type Scalar = string | number | boolean | null | undefined;

const HEADER_BYTES = 20;
const TID = { oid: 27, bytes: 6 };
const UUID = { oid: 2950, bytes: 16 };

/** Where each byte of an id starts in its text. */
const BYTES_OF_ID = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];

/** For values that need no quoting. */
export function arrayOf(values: readonly Scalar[]): string {
  return `{${values.map((value) => value ?? 'NULL').join()}}`;
}

export function addressArray(addresses: readonly Address[]): Buffer {
  const array = binaryArray(TID, addresses.length);
  let offset = HEADER_BYTES;
  for (const address of addresses)
    offset = array.writeUIntBE(address, array.writeInt32BE(TID.bytes, offset), TID.bytes);
  return array;
}

/** For ids that are known to be well formed. */
export function idArray(ids: readonly string[]): Buffer {
  const array = binaryArray(UUID, ids.length);
  let offset = HEADER_BYTES;
  for (const id of ids) {
    offset = array.writeInt32BE(UUID.bytes, offset);
    for (const at of BYTES_OF_ID) array[offset++] = (digitAt(id, at) << 4) | digitAt(id, at + 1);
  }
  return array;
}

function digitAt(hex: string, index: number): number {
  const code = hex.charCodeAt(index);
  return (code & 15) + (code >> 6) * 9;
}

/** One dimension, counted from 1, with no NULL. Each element follows as its length and then its bytes. */
function binaryArray({ oid, bytes }: typeof TID, count: number): Buffer {
  const array = Buffer.alloc(HEADER_BYTES + count * (4 + bytes));
  [1, 0, oid, count, 1].forEach((word, index) => array.writeInt32BE(word, index * 4));
  return array;
}
