import type { ReactNode } from 'react';
import { UNCHANGED } from '../../../../../lib/client/actions/outcome-words.js';
import { Action, type Question } from '../../components/actions.js';
import { act } from '../../lib/api.js';
import { ALL_CONTROLS, appliesTo, CONTROLS, type Control } from '../../lib/controls.js';
import { capitalized } from '../../lib/format.js';
import type { Query } from '../../lib/route.js';
import type { RunNode, Run, Step } from './model.js';

export function RunControls({ run }: { run: Run }): ReactNode {
  const canRetry = !run.parent && !run.compensation;
  // "Run now" stands beside the wait that it ends.
  const offered = ALL_CONTROLS.filter(
    (action) => appliesTo(action, run.state) && action !== 'runNow' && (action !== 'retry' || canRetry),
  );
  const awaitsLater = run.nodes.some(
    ({ type, state, waitingFor }) => type === 'wait' && state !== 'waiting' && waitingFor,
  );
  return (
    <>
      {awaitsLater && <SendSignal runId={run.id} />}
      {offered.map((action) => (
        <Action
          key={action}
          label={capitalized(action)}
          primary={action === 'retry' || action === 'resume'}
          onPress={() => (action === 'cancel' ? askToCancel(run) : control(run.id, action))}
        />
      ))}
    </>
  );
}

/** A backoff ends at a press. Other waits were meant, so it asks first, and a sleep is the workflow's own. */
export function RunNow({ runId, step }: { runId: string; step: Step & Partial<RunNode> }): ReactNode {
  if (step.type === 'sleep' && step.state === 'waiting') return null;
  const perform = (): Promise<string> => control(runId, 'runNow');
  const question: Question = {
    title: 'Run it now?',
    verb: 'Run now',
    body: <p>Every backoff and delay in this run ends. Pauses, limits and sequences still hold.</p>,
    perform,
  };
  return (
    <Action
      label="Run now"
      primary={step.attempt > 0}
      onPress={step.attempt > 0 ? perform : () => question}
    />
  );
}

async function control(id: string, action: Control, options?: Query): Promise<string> {
  const { changed, outcome } = await act('control', { id, action, ...options });
  if (!changed) throw new Error(`Nothing changed: the run ${UNCHANGED[outcome]}.`);
  return `${CONTROLS[action].done} the run.`;
}

function askToCancel(run: Run): Question {
  return {
    title: `Cancel this run of ${run.name}?`,
    verb: 'Cancel run',
    danger: true,
    body: (
      <>
        <p>{CONTROLS.cancel.effect}</p>
        {run.type === 'workflow' && (
          <label className="row">
            <input type="checkbox" name="compensate" defaultChecked /> Run the compensations of completed
            steps
          </label>
        )}
      </>
    ),
    perform: (form) => control(run.id, 'cancel', { compensate: String(form.has('compensate')) }),
  };
}

/** Without a `name`, it asks for one: an early signal is kept for its wait. */
export function SendSignal({ runId, name }: { runId: string; name?: string }): ReactNode {
  const question: Question = {
    title: name ? `Send the signal “${name}”` : 'Send a signal ahead of its wait',
    verb: 'Send',
    body: (
      <>
        <label className="stack tight" hidden={Boolean(name)}>
          Name
          <input name="name" defaultValue={name} required />
        </label>
        <label className="stack tight">
          Payload, as JSON
          <textarea
            name="payload"
            rows={5}
            spellCheck={false}
            placeholder="Leave it empty to send no value"
          />
        </label>
      </>
    ),
    async perform(form) {
      await act('signal', { ...(Object.fromEntries(form) as Query), id: runId });
      return 'Sent the signal.';
    },
  };
  return <Action label="Send signal" primary={Boolean(name)} onPress={() => question} />;
}
