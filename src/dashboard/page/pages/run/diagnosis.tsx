import type { ReactNode } from 'react';
import { Notice, Time } from '../../components/basics.js';
import { ResumeQueue, SeeWorkers } from '../../components/fleet.js';
import { lookOf } from '../../components/state.js';
import { useLive } from '../../lib/api.js';
import { href } from '../../lib/route.js';
import { RunNow, SendSignal } from './controls.js';
import { causeOf, explain, labelOf, shownState, type Run, type Step } from './model.js';

/** Ordinary progress, or said once for the whole run. */
const UNREMARKABLE = ['dependency', 'items', 'paused-run'];
const SHOWN = 3;

/** The steps that are worth a sentence, the stuck ones first. */
function heldSteps({ nodes }: Run): Step[] {
  const isStuck = (step: Step): number => Number(shownState(step) === 'stuck');
  return nodes
    .map((node): Step => node.compensation ?? node)
    .filter((step) => !UNREMARKABLE.includes(causeOf(step)?.type ?? 'dependency'))
    .toSorted((a, b) => isStuck(b) - isStuck(a));
}

/** Says why the run failed or is not moving, with the remedy beside each cause. */
export function Diagnosis({ run }: { run: Run }): ReactNode {
  return (
    <>
      <Ending run={run} />
      {run.state === 'paused' && (
        <Notice tone="warn">
          <strong>
            Paused <Time at={run.pausedAt} />.
          </strong>{' '}
          Nothing new starts until the run is resumed.
        </Notice>
      )}
      {heldSteps(run)
        .slice(0, SHOWN)
        .map((step) => (
          <Waiting key={step.stepId} runId={run.id} step={step} />
        ))}
    </>
  );
}

function Ending({ run }: { run: Run }): ReactNode {
  const { error, parent, compensation, state } = run;
  if (!error) return null;
  if (state === 'cancelled') return <Notice tone="idle">{error.message}</Notice>;
  const childId = run.nodes.find(({ nodeId }) => nodeId === error.nodeId)?.childRunId;
  return (
    <Notice tone="bad" action={childId && <OpenChild id={childId} />}>
      <p className="message">
        <strong>{error.nodeId ? `${error.nodeId} failed.` : `${error.name}.`}</strong> {error.message}
      </p>
      {state === 'failed' && (compensation || parent) && (
        <p className="small muted">
          {compensation
            ? 'This run has compensated, so it cannot be retried. Submit a new one.'
            : 'This is a child run. Retry its parent, which resumes it.'}
        </p>
      )}
    </Notice>
  );
}

interface WaitingProps {
  runId: string;
  step: Step;
  /** The child nodes that lead from the run on show to the step's own run. */
  through?: readonly string[];
}

function Waiting({ runId, step, through = [] }: WaitingProps): ReactNode {
  const cause = causeOf(step)!;
  const state = shownState(step);
  const path = [...through, labelOf(step)];
  const childId = cause.type === 'child' ? cause.runId : null;
  const openable = childId ?? (through.length > 0 && runId);
  const remedy = (
    <div className="row">
      {openable && <OpenChild id={openable} />}
      {cause.type === 'signal' && <SendSignal runId={runId} name={cause.name} />}
      {cause.type === 'paused-queue' && <ResumeQueue name={cause.queue} label="Resume queue" />}
      {cause.type === 'no-worker' && <SeeWorkers />}
      {cause.type === 'time' && <RunNow runId={runId} step={step} />}
    </div>
  );
  const notice = (
    <Notice tone={lookOf(state).tone} action={remedy}>
      {step.role === 'compensation' && 'The compensation of '}
      <strong>{path.join(' › ')}</strong> {explain(cause, step).predicate}
      {state === 'retrying' && <p className="message small muted">{step.errors.at(-1)?.message}</p>}
    </Notice>
  );
  return childId ? <InChild id={childId} through={path} otherwise={notice} /> : notice;
}

/** "It waits for its child" explains nothing, so this looks inside for what the child waits for. */
function InChild({
  id,
  through,
  otherwise,
}: {
  id: string;
  through: string[];
  otherwise: ReactNode;
}): ReactNode {
  const child = useLive('run', { id }, { every: 3000 }).data;
  const [step] = child ? heldSteps(child) : [];
  return step ? <Waiting runId={id} step={step} through={through} /> : otherwise;
}

function OpenChild({ id }: { id: string }): ReactNode {
  return (
    <a className="button" href={href(`runs/${id}`)}>
      Open child run
    </a>
  );
}
