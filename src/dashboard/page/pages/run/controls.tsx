import type { ReactNode } from 'react';
import { Action, type Question } from '../../components/actions.js';
import { act } from '../../lib/api.js';
import { CONTROLS, controlsFor, outcomeInWords, type Control } from '../../lib/controls.js';
import { capitalized } from '../../lib/format.js';
import type { Query } from '../../lib/route.js';
import type { Run } from './model.js';

export function RunControls({ run }: { run: Run }): ReactNode {
  const canRetry = !run.parent && !run.compensation;
  const awaitsLater = run.nodes.some(
    ({ type, state, waitingFor }) => type === 'wait' && state !== 'waiting' && waitingFor,
  );
  return (
    <>
      {awaitsLater && <SendSignal runId={run.id} />}
      {controlsFor(run.state)
        .filter((action) => action !== 'retry' || canRetry)
        .map((action) => (
          <Action
            key={action}
            label={capitalized(action)}
            primary={action === 'retry' || action === 'resume'}
            onPress={() => (action === 'cancel' ? askToCancel(run) : control(run, action))}
          />
        ))}
    </>
  );
}

async function control({ id }: Run, action: Control, options?: Query): Promise<string> {
  const { changed, outcome } = await act('control', { id, action, ...options });
  return changed
    ? `${CONTROLS[action].done} the run.`
    : `Nothing changed: the run is ${outcomeInWords(outcome)}.`;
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
    perform: (form) => control(run, 'cancel', { compensate: String(form.has('compensate')) }),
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
