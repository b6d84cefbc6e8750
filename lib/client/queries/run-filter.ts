import { types } from 'node:util';
import { checkKind } from '../../graph/kind.js';
import { RUN_STATES, type RunState } from '../../run/run.js';
import type { RunQuery } from '../../store/queries/list-runs.js';
import { InvalidArgumentError, LimitExceededError } from '../../values/errors.js';
import { firstIdAt, HIGHEST_ID, LOWEST_ID, parseId } from '../../values/ids.js';
import { checkChoice, checkCount, checkOptions } from '../../values/limits.js';
import { show } from '../../values/text.js';

/** Picks jobs and workflow runs. A run must meet every condition that is given. */
export interface RunFilter {
  /** A workflow's name, a kind, or a step's name, which matches all its versions. */
  readonly name?: string;
  readonly state?: RunState | readonly RunState[];
  /** The children of this run; null for runs that have no parent. */
  readonly parentId?: string | null;
  readonly createdAfter?: Date;
  readonly createdBefore?: Date;
  /** Runs older than this one. To page, give the last id of the page before. */
  readonly before?: string;
  readonly ids?: readonly string[];
}

export const FILTER_FIELDS = [
  'name',
  'state',
  'parentId',
  'createdAfter',
  'createdBefore',
  'before',
  'ids',
] as const satisfies (keyof RunFilter)[];

const DEFAULT_PAGE = 100;
const MAX_PAGE = 1000;
/** The latest time that an id can hold. */
const MAX_ID_TIME = 2 ** 48 - 1;

/** `otherFields` are those that the caller reads for itself. */
export function toQuery(filter: RunFilter, otherFields: readonly string[] = []): RunQuery {
  checkOptions(filter, [...FILTER_FIELDS, ...otherFields], 'filter');
  const { name, state = RUN_STATES, parentId, createdAfter, createdBefore, before, ids } = filter;
  if (ids !== undefined && !Array.isArray(ids)) {
    throw new InvalidArgumentError(`ids must be an array of run ids, but is ${show(ids)}.`);
  }
  const byTime = createdBefore === undefined ? HIGHEST_ID : idAt(createdBefore, 0, 'createdBefore');
  const byId = before === undefined ? HIGHEST_ID : checkId(before, 'before');
  return {
    name: name === undefined ? undefined : checkKind(name, 'name'),
    states: checkStates(state, RUN_STATES, 'state'),
    parentId: parentId === undefined || parentId === null ? parentId : checkId(parentId, 'parentId'),
    after: createdAfter === undefined ? LOWEST_ID : idAt(createdAfter, 1, 'createdAfter'),
    before: byId < byTime ? byId : byTime,
    ids: ids && [...new Set(ids.map((id) => checkId(id, 'Each of ids')))],
  };
}

export function checkStates<State>(given: unknown, known: readonly State[], label: string): State[] {
  return [...new Set([given].flat().map((state) => checkChoice(state, known, label)))];
}

export function checkPageSize(limit: unknown = DEFAULT_PAGE): number {
  const size = checkCount(limit, 'limit');
  if (size <= MAX_PAGE) return size;
  throw new LimitExceededError(
    `limit is ${size}, over the limit of ${MAX_PAGE} for a page. Read page by page.`,
  );
}

function checkId(value: unknown, label: string): string {
  const id = parseId(value);
  if (id !== undefined) return id;
  throw new InvalidArgumentError(`${label} must be a run's id, which is a UUID, but is ${show(value)}.`);
}

function idAt(date: unknown, offset: number, label: string): string {
  if (!types.isDate(date) || Number.isNaN(date.getTime())) {
    throw new InvalidArgumentError(`${label} must be a valid Date, but is ${show(date)}.`);
  }
  return firstIdAt(Math.min(date.getTime() + offset, MAX_ID_TIME));
}
