import type { CycloneClient } from '../../../lib/client/cyclone-client.js';
import type { Redact } from '../options.js';
import type { Fields } from './fields.js';

type Routes = Record<string, (fields: Fields) => Promise<unknown>>;

export function createApi(client: CycloneClient, _redact?: Redact): { reads: Routes; actions: Routes } {
  return { reads: { throughput: () => client.stats.throughput() }, actions: {} };
}
