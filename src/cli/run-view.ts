import type {
  AttemptError,
  Holdup,
  ListedRun,
  NodeDescription,
  Payloads,
  RunDescription,
  StepDescription,
  WaitingFor,
} from '../../lib/client/queries/description.js';
import { display } from '../../lib/values/display.js';
import type { StoredError } from '../../lib/values/stored-error.js';
import { toStorableText } from '../../lib/values/text.js';
import { counted } from '../../lib/values/wording.js';
import { moment, relative, some, span } from './format.js';
import { fields, table } from './table.js';

/** An error in a table is cut to this many characters. */
const BRIEF = 80;

export function runTable(runs: readonly ListedRun[]): string[] {
  return table(
    runs,
    {
      id: ({ id }) => id,
      name: ({ name }) => name,
      state: ({ state }) => state,
      created: ({ createdAt }) => relative(createdAt),
      took: ({ createdAt, finishedAt }) => took(createdAt, finishedAt),
      holdup: ({ holdup }) => holdup && holdupText(holdup),
      error: (run) => toStorableText(latestError(run), BRIEF),
    },
    'No run matches.',
  );
}

function holdupText(holdup: Holdup): string {
  if (holdup.type === 'delayed') return `delayed, due ${relative(holdup.until)}`;
  const { nodeId, item, attempt, until } = holdup;
  const step = nodeId === null ? '' : ` ${nodeId}${item === null ? '' : `[${item}]`}`;
  return `retrying${step}: attempt ${attempt} failed${until ? `, next ${relative(until)}` : ''}`;
}

/** A run that is compensating has an error of its own, but what needs mending now is the step that retries. */
function latestError({ holdup, error }: ListedRun): string {
  return holdup?.type === 'retrying' ? headlineOf(holdup.error) : (error?.message ?? '');
}

/** A run as someone on call wants it: what it is, where each node stands and why, and then what went wrong. */
export function runView(run: RunDescription): string[] {
  const steps = run.steps.flatMap((node) => (node.compensation ? [node, node.compensation] : [node]));
  const summary = fields({
    Run: run.id,
    [run.type === 'job' ? 'Job' : 'Workflow']: run.name,
    State: run.state,
    Error: run.error && toStorableText(run.error.message, 2 * BRIEF),
    Compensation: run.compensation,
    Parent: run.parent && `${run.parent.runId}, node ${run.parent.nodeId}`,
    Created: moment(run.createdAt),
    Slot: moment(run.scheduledFor),
    Deadline: moment(run.deadlineAt),
    Paused: moment(run.pausedAt),
    Finished: moment(run.finishedAt),
  });
  const metadata = Object.keys(run.metadata).length > 0 ? section('Metadata', display(run.metadata, 2)) : [];
  const ownPayloads = run.type === 'job' ? [] : payloadSections('the run', run);
  return [...summary, '', ...stepTable(steps), ...metadata, ...ownPayloads, ...stepDetails(steps)];
}

export function stepTable(steps: readonly (StepDescription | NodeDescription)[]): string[] {
  return table(
    steps,
    {
      node: (step) => step.nodeId && labelOf(step),
      kind: ({ kind, childWorkflow }) => kind ?? childWorkflow,
      state: (step) => ('skipped' in step && step.skipped ? 'skipped' : step.state),
      attempt: ({ attempt }) => attempt || undefined,
      reclaims: ({ reclaims }) => reclaims || undefined,
      took: ({ startedAt, finishedAt }) => took(startedAt, finishedAt),
      detail: detailOf,
    },
    'No step matches.',
  );
}

/** Each step's errors and payloads, under headings. */
export function stepDetails(steps: readonly StepDescription[]): string[] {
  return steps.flatMap((step) => [
    ...errorSection(labelOf(step), step.errors),
    ...payloadSections(labelOf(step), step),
  ]);
}

function labelOf({ nodeId, kind, item, role }: StepDescription): string {
  return `${role === 'compensation' ? 'undo ' : ''}${nodeId ?? kind}${item === null ? '' : `[${item}]`}`;
}

function took(from: Date | null, to: Date | null): string | undefined {
  return from && to ? span(to.getTime() - from.getTime()) : undefined;
}

function detailOf(step: StepDescription | NodeDescription): string {
  const items = 'items' in step ? step.items : null;
  const parts = [
    items && `${items.completed} of ${counted(items.total, 'item')} completed`,
    items?.failed && `${items.failed} failed`,
    step.waitingFor
      ? `waits for ${awaited(step.waitingFor)}`
      : step.childRunId && `child run ${step.childRunId}`,
    step.reason,
    step.progress !== undefined && `progress ${toStorableText(display(step.progress), BRIEF)}`,
  ];
  return parts.filter(Boolean).join('; ');
}

function awaited(cause: WaitingFor): string {
  switch (cause.type) {
    case 'dependency':
      return some(cause.nodeIds);
    case 'signal':
      return `signal "${cause.name}"${cause.until ? `, times out ${relative(cause.until)}` : ''}`;
    case 'time':
      return `its time, ${moment(cause.until)}`;
    case 'child':
      return cause.runId ? `child run ${cause.runId}` : 'its child run';
    case 'items':
      return cause.blockedBy ? awaited(cause.blockedBy) : counted(cause.remaining, 'item');
    case 'sequence':
      return 'its turn in a sequence';
    case 'limit':
      return 'room under a concurrency or rate limit';
    case 'paused-queue':
      return `queue "${cause.queue}" to be resumed`;
    case 'paused-run':
      return 'the run to be resumed';
    case 'no-worker':
      return `a worker: none serves "${cause.kind}" in queue "${cause.queue}"`;
    case 'slot':
      return `a free slot in queue "${cause.queue}"`;
  }
}

/** A line for each attempt, and the stack and the causes of the latest. */
function errorSection(label: string, errors: readonly AttemptError[]): string[] {
  const latest = errors.at(-1);
  if (!latest) return [];
  const lines = errors.map(
    (error) => `attempt ${error.attempt}, ${relative(error.at)}: ${headlineOf(error)}`,
  );
  lines.push(...(latest.stack?.split('\n').filter((line) => /^\s+at /.test(line)) ?? []));
  for (let { cause } = latest; cause; cause = cause.cause) lines.push(`caused by ${headlineOf(cause)}`);
  return section(`Errors of ${label}`, lines.join('\n'));
}

function headlineOf({ name, message }: StoredError): string {
  return `${name}: ${message}`;
}

function payloadSections(label: string, payloads: Payloads): string[] {
  return (['input', 'output'] as const).flatMap((field) => {
    const heading = `${field === 'input' ? 'Input' : 'Output'} of ${label}`;
    if (payloads.omitted?.includes(field)) return section(heading, '(over 16 KiB, so not shown)');
    return field in payloads ? section(heading, display(payloads[field], 2)) : [];
  });
}

/** Stored text is always indented, so none of its lines can pass for one of ours. */
function section(heading: string, text: string): string[] {
  return ['', heading, ...text.split(/\r?\n/).map((line) => `  ${line}`)];
}
