import { now, type Reads } from '../../lib/api.js';
import { number, plural, relative, timeBetween } from '../../lib/format.js';

export type Run = Reads['run'];
export type RunNode = Run['nodes'][number];
export type Step = Reads['steps']['items'][number];
export type WaitingFor = NonNullable<Step['waitingFor']>;

/** A plain job's one step has no node id. */
export function labelOf({ nodeId, kind }: Step): string {
  return nodeId ?? kind ?? '';
}

/** What holds a step up. For a fan-out, that is what holds up its items. */
export function causeOf({ waitingFor }: Step): WaitingFor | null {
  return waitingFor?.type === 'items' ? (waitingFor.blockedBy ?? waitingFor) : waitingFor;
}

/** A state as it is shown, which tells apart a few things that the stored one does not. */
export function shownState(step: Step & Partial<RunNode>): string {
  const cause = causeOf(step)?.type;
  if (step.skipped) return 'skipped';
  if (cause === 'no-worker' || cause === 'paused-queue') return 'stuck';
  if (cause === 'items') return 'running';
  if (cause === 'limit' || cause === 'sequence') return 'waiting';
  if (cause === 'time' && step.state === 'pending') return 'scheduled';
  return step.state === 'scheduled' && step.attempt > 0 ? 'retrying' : step.state;
}

/** Why a step waits: in a few words for the graph, and as the rest of a sentence that starts with the step. */
export function explain(cause: WaitingFor, step: Step): { brief: string; predicate: string } {
  const [brief, predicate] = wordsFor(cause, step);
  return { brief, predicate };
}

function wordsFor(cause: WaitingFor, step: Step): [brief: string, predicate: string] {
  switch (cause.type) {
    case 'dependency':
      return ['not reached', `starts after ${new Intl.ListFormat('en').format(cause.nodeIds)}.`];
    case 'signal':
      return [
        'needs a signal',
        `waits for the signal “${cause.name}”${cause.until ? `, and times out ${relative(cause.until)}` : ''}.`,
      ];
    case 'time':
      if (Date.parse(cause.until) <= now()) return ['due', 'is due, and waits for a worker to notice.'];
      return step.attempt > 0
        ? [
            `retry ${relative(cause.until)}`,
            `failed attempt ${step.attempt}, and tries again ${relative(cause.until)}.`,
          ]
        : [
            `due ${relative(cause.until)}`,
            `waits until ${new Date(cause.until).toLocaleString()}, ${relative(cause.until)}.`,
          ];
    case 'child':
      return ['child running', 'waits for its child run.'];
    case 'items':
      return ['running', `waits for ${plural(cause.remaining, 'item')}.`];
    case 'sequence':
      return ['in a sequence', 'waits for an earlier run with the same sequence key.'];
    case 'limit':
      return ['at a limit', 'waits at a concurrency or rate limit, and starts when there is room.'];
    case 'paused-queue':
      return ['queue paused', `is in the queue ${cause.queue}, which is paused.`];
    case 'paused-run':
      return ['paused', 'waits for the run to be resumed.'];
    case 'no-worker':
      return [
        'no worker',
        `is stuck: no live worker serves ${cause.kind} in the queue ${cause.queue}. Start a build that has its handler.`,
      ];
    case 'slot':
      return ['queued', `is ready, and waits for a worker of the queue ${cause.queue} to have room.`];
  }
}

export function elapsed({ startedAt, finishedAt, state }: Step): string | undefined {
  if (!startedAt || (!finishedAt && state !== 'running')) return undefined;
  return timeBetween(startedAt, finishedAt);
}

/** A few words on where a step stands. */
export function briefOf(step: Step & Partial<RunNode>): string {
  const cause = causeOf(step);
  if (step.compensation)
    return step.compensation.state === 'completed' ? 'undone' : `undo: ${briefOf(step.compensation)}`;
  if (step.items && (!cause || cause.type === 'items')) {
    const { completed, failed, total } = step.items;
    return `${number(completed)} of ${number(total)}${failed > 0 ? `, ${number(failed)} failed` : ' done'}`;
  }
  if (cause) return explain(cause, step).brief;
  if (step.state === 'discarded') return step.attempt > 1 ? `failed ${step.attempt} times` : 'failed';
  const time = elapsed(step);
  if (step.state === 'completed') return time ? `done in ${time}` : 'done';
  return step.state === 'running' ? `running for ${time}` : shownState(step);
}

/** The node that someone who opens this run most likely came to see. */
export function nodeOfInterest({ nodes, error, resultNode }: Run): RunNode | undefined {
  return (
    nodes.find(({ nodeId }) => nodeId === error?.nodeId) ??
    nodes.find((node) => ['stuck', 'retrying'].includes(shownState(node))) ??
    nodes.find(
      ({ state, waitingFor }) => state === 'running' || (waitingFor && waitingFor.type !== 'dependency'),
    ) ??
    nodes.find(({ nodeId }) => nodeId === resultNode) ??
    nodes.at(-1)
  );
}
