import type { ReactNode } from 'react';
import { Notice, Time } from '../../components/basics.js';
import { ResumeQueue } from '../../components/fleet.js';
import { lookOf } from '../../components/state.js';
import { href } from '../../lib/route.js';
import { SendSignal } from './controls.js';
import { causeOf, explain, labelOf, shownState, type Run, type Step } from './model.js';

/** Ordinary progress, or said once for the whole run. */
const UNREMARKABLE = ['dependency', 'items', 'paused-run'];
const SHOWN = 3;

/** Says why the run failed or is not moving, with the remedy beside each cause. */
export function Diagnosis({ run }: { run: Run }): ReactNode {
  const isStuck = (step: Step): number => Number(shownState(step) === 'stuck');
  const held = run.nodes
    .map((node): Step => node.compensation ?? node)
    .filter((step) => !UNREMARKABLE.includes(causeOf(step)?.type ?? 'dependency'))
    .toSorted((a, b) => isStuck(b) - isStuck(a));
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
      {held.slice(0, SHOWN).map((step) => (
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
    <Notice tone="bad" action={childId && <OpenRun id={childId}>Open child run</OpenRun>}>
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

function Waiting({ runId, step }: { runId: string; step: Step }): ReactNode {
  const cause = causeOf(step)!;
  const state = shownState(step);
  const remedy = (
    <>
      {cause.type === 'signal' && <SendSignal runId={runId} name={cause.name} />}
      {cause.type === 'paused-queue' && <ResumeQueue name={cause.queue} label="Resume queue" />}
      {cause.type === 'no-worker' && (
        <a className="button" href={href('deploy')}>
          See workers
        </a>
      )}
      {cause.type === 'child' && cause.runId && <OpenRun id={cause.runId}>Open child run</OpenRun>}
    </>
  );
  return (
    <Notice tone={lookOf(state).tone} action={remedy}>
      <strong>
        {step.role === 'compensation' && 'The compensation of '}
        {labelOf(step)} is {state === 'stuck' || state === 'retrying' ? state : 'waiting'}.
      </strong>{' '}
      {explain(cause, step)[1]}
      {state === 'retrying' && <p className="message small muted">{step.errors.at(-1)?.message}</p>}
    </Notice>
  );
}

function OpenRun({ id, children }: { id: string; children: ReactNode }): ReactNode {
  return (
    <a className="button" href={href(`runs/${id}`)}>
      {children}
    </a>
  );
}
