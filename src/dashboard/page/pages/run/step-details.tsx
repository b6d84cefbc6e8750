import type { ReactNode } from 'react';
import { Facts, Time } from '../../components/basics.js';
import { Icon, lookOf } from '../../components/state.js';
import { href } from '../../lib/route.js';
import { causeOf, elapsed, explain, type Step } from './model.js';

type Failure = Omit<Step['errors'][number], 'attempt' | 'at'>;

export function StepDetails({ step }: { step: Step }): ReactNode {
  const cause = causeOf(step);
  return (
    <>
      <Facts
        facts={{
          Kind: step.kind && <code>{step.kind}</code>,
          'Child run': step.childRunId ? (
            <a href={href(`runs/${step.childRunId}`)}>{step.childWorkflow}</a>
          ) : (
            step.childWorkflow
          ),
          Queue: step.queue,
          Priority: step.priority,
          Attempts: step.attempt,
          'Reclaimed from lost workers': step.reclaims,
          Finished: step.finishedAt && <Time at={step.finishedAt} />,
        }}
      />
      {cause && <p>It {explain(cause, step).predicate}</p>}
      {step.reason && <p className="message">Reason: {step.reason}</p>}
      <Attempts step={step} />
      <Payload title="Progress" value={step.progress} />
      <Payload title="Input" value={step.input} />
      <Payload title="Output" value={step.output} />
    </>
  );
}

/** Newest first. */
function Attempts({ step }: { step: Step }): ReactNode {
  const { state, attempt, errors } = step;
  const hasGoodAttempt = attempt > 0 && (state === 'running' || state === 'completed');
  if (!hasGoodAttempt && errors.length === 0) return null;
  const { tone, icon } = lookOf(state);
  return (
    <ol className="attempts" aria-label="Attempts">
      {hasGoodAttempt && (
        <li data-tone={tone}>
          <Icon name={icon} />
          <strong>Attempt {attempt}</strong>{' '}
          <span className="muted">
            {state === 'running' ? 'has run for' : 'completed in'} {elapsed(step)}
          </span>
        </li>
      )}
      {errors.toReversed().map((error, index) => (
        <li key={errors.length - index} data-tone="bad">
          <Icon name="cross" />
          <strong>{error.attempt && step.kind ? `Attempt ${error.attempt}` : 'It'}</strong>{' '}
          <span className="muted">
            failed <Time at={error.at} />
          </span>
          <Thrown error={error} />
        </li>
      ))}
    </ol>
  );
}

function Thrown({ error }: { error: Failure }): ReactNode {
  const chain = [error];
  for (let { cause } = error; cause; cause = cause.cause) chain.push(cause);
  const stack = chain.flatMap((link) => link.stack ?? []).join('\n\nCaused by ');
  return (
    <>
      {chain.map(({ name, code, message }, index) => (
        <p key={index} className="message">
          {index > 0 && <span className="muted">Caused by </span>}
          <span className="toned">
            {name}
            {code && ` (${code})`}:
          </span>{' '}
          {message}
        </p>
      ))}
      {stack && (
        <details>
          <summary>Stack</summary>
          <pre tabIndex={0}>{stack}</pre>
        </details>
      )}
    </>
  );
}

export function Payload({ title, value }: { title: string; value: Step['input'] }): ReactNode {
  if (value === undefined) return null;
  return (
    <div className="stack tight" role="group" aria-label={title}>
      <h3>{title}</h3>
      {value === 'no-value' && <p className="muted">No value</p>}
      {value === 'too-large' && <p className="muted">It is over 16 KiB, so it is not shown.</p>}
      {typeof value === 'object' && <pre tabIndex={0}>{value.json}</pre>}
    </div>
  );
}
