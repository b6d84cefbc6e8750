import type { Routing } from '../../graph/definition.js';
import type { Graph } from '../../graph/graph.js';
import type { StepSettings } from '../../graph/step-settings.js';
import type { Session } from '../connection/session.js';
import { rows } from '../rows.js';
import { jsonOrNull, sql } from '../sql.js';
import { KINDS, WORKFLOWS } from '../tables.js';

/** What a worker tells producers about a kind that it serves. */
export interface RegisteredKind extends Routing {
  readonly kind: string;
  readonly limits: Pick<StepSettings, 'concurrency' | 'rateLimit'> | null;
}

// Rows are written in order of name, so that replicas which boot together cannot deadlock.

export async function registerKinds(session: Session, kinds: readonly RegisteredKind[]): Promise<void> {
  await session.query(sql`
    INSERT INTO ${KINDS} (kind, queue, priority, limits)
    SELECT kind, queue, priority, limits FROM (${rows(kinds, {
      kind: ['text', ({ kind }) => kind],
      queue: ['text', ({ queue }) => queue],
      priority: ['int', ({ priority }) => priority],
      limits: ['jsonb', ({ limits }) => jsonOrNull(limits)],
    })}) v ORDER BY kind
    ON CONFLICT (kind) DO UPDATE
    SET queue = excluded.queue, priority = excluded.priority, limits = excluded.limits, registered_at = now()`);
}

export async function registerWorkflows(session: Session, graphs: readonly Graph[]): Promise<void> {
  await session.query(sql`
    INSERT INTO ${WORKFLOWS} (name, definition)
    SELECT name, definition
    FROM (${rows(graphs, { name: ['text', ({ name }) => name], definition: ['text', ({ hash }) => hash] })}) v
    ORDER BY name
    ON CONFLICT (name) DO UPDATE SET definition = excluded.definition, registered_at = now()`);
}

export function readKinds(session: Session): Promise<RegisteredKind[]> {
  return session.query(sql`SELECT kind, queue, priority, limits FROM ${KINDS}`);
}

export function readLimits(
  session: Session,
  kinds: readonly string[],
): Promise<Pick<RegisteredKind, 'kind' | 'limits'>[]> {
  return session.query(sql`SELECT kind, limits FROM ${KINDS} WHERE kind = ANY (${kinds}::text[])`);
}

export async function readWorkflowHash(session: Session, name: string): Promise<string | undefined> {
  const [row] = await session.query<{ definition: string }>(
    sql`SELECT definition FROM ${WORKFLOWS} WHERE name = ${name}`,
  );
  return row?.definition;
}
