import { randomBytes } from 'node:crypto';

/** What an engine is asked to do, in no engine's terms. Empty, it is one kind of no-op job of 100 bytes. */
export interface Work {
  /** `deep`: each node after the last. `wide`: one, many at once, one. `fan-out`: `nodes` items, then a join. */
  graph?: { shape: 'deep' | 'wide' | 'fan-out'; nodes: number };
  payloadBytes?: number;
  handlerMs?: number;
  concurrency?: number;
  /** Spreads the jobs over `MIXED`. */
  mixed?: boolean;
  /** Parses each input with zod. */
  validated?: boolean;
  /** Every so many jobs, one throws and is not retried. */
  failEvery?: number;
  /** What a job's key means: one at a time in order, `KEY_LIMIT` at a time, or no second job. */
  key?: 'sequence' | 'limit' | 'unique';
  /** The handler writes a row, which commits with the job's completion. */
  transactional?: boolean;
  /** Each job has its transaction to itself, as it always does in Cyclone, so that its failure undoes no other. */
  apart?: boolean;
}

export type Job = { n: number; key: string; text: string };

const MIXED = { kinds: 200, queues: 10, priorities: 7 };
export const KEY_LIMIT = 2;
const SHARED_KEYS = 1000;
/** What the rest of a job takes as JSON. */
const ENVELOPE_BYTES = 36;

export function range(length: number): number[] {
  return Array.from({ length }, (_, n) => n);
}

/** The text is random, so that large payloads do not compress away. */
export function jobMaker({ payloadBytes = 100, key }: Work): (n: number) => Job {
  const text = randomBytes(payloadBytes)
    .toString('base64url')
    .slice(0, payloadBytes - ENVELOPE_BYTES);
  return (n) => ({ n, key: `k${key === 'unique' ? n : n % SHARED_KEYS}`, text });
}

export function kindCount(work: Work): number {
  return work.mixed ? MIXED.kinds : 1;
}

/** Where job number `n` goes. Its kind settles its queue and priority. */
export function routeOf(work: Work, n: number): { kind: string; queue: string; priority: number } {
  const kind = n % kindCount(work);
  return { kind: `job${kind}`, queue: `queue${kind % MIXED.queues}`, priority: kind % MIXED.priorities };
}

export function callsPerRun({ graph }: Work): number {
  if (!graph) return 1;
  return graph.shape === 'fan-out' ? graph.nodes + 1 : graph.nodes;
}

/** The graph as layers of nodes, each layer after the one before: the number of nodes in each. */
export function layersOf({ shape, nodes }: NonNullable<Work['graph']>): number[] {
  if (shape === 'deep') return range(nodes).map(() => 1);
  return shape === 'wide' ? [1, nodes - 2, 1] : [nodes, 1];
}

export async function jobSchema() {
  const { z } = await import('zod');
  return z.object({ n: z.number().int().nonnegative(), key: z.string().min(1), text: z.string() });
}
