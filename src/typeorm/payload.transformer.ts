import type { ValueTransformer } from 'typeorm';
import { decode } from '../../lib/values/payload.js';

/** Gives back the dates and bigints of a stored payload. */
export const payloadTransformer: ValueTransformer = {
  from: (stored: unknown) =>
    stored === null || stored === undefined ? stored : decode(JSON.stringify(stored)),
  to: (value: unknown) => value,
};
