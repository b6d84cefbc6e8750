import { isFinal } from '../../run/run.js';
import type { Session } from '../../store/connection/session.js';
import { readHoldups, type HoldupRow } from '../../store/queries/read-holdups.js';
import type { RunHeader } from '../../store/queries/run-header.js';
import { toDate } from '../../values/date.js';
import { summarize } from './describe.js';
import type { Holdup, ListedRun } from './description.js';

/** Holdups take a statement of their own, so that bulk actions and pages of finished runs do not pay for them. */
export async function toListedRuns(session: Session, page: readonly RunHeader[]): Promise<ListedRun[]> {
  const unfinished = page.filter(({ state }) => !isFinal(state)).map(({ id }) => id);
  const rows = unfinished.length > 0 ? await readHoldups(session, unfinished) : [];
  const holdups = new Map(rows.map((row) => [row.id, holdupOf(row)]));
  return page.map((run) => ({ ...summarize(run), holdup: holdups.get(run.id) ?? null }));
}

function holdupOf({ retrying, delayedUntil }: HoldupRow): Holdup | null {
  if (retrying) return { type: 'retrying', ...retrying, until: toDate(retrying.until) };
  return delayedUntil === null ? null : { type: 'delayed', until: new Date(delayedUntil) };
}
