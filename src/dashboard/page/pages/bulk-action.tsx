import type { ReactNode } from 'react';
import { Action, type Question } from '../components/actions.js';
import { act, read } from '../lib/api.js';
import { CONTROLS, outcomeInWords, type Control } from '../lib/controls.js';
import { capitalized, number, plural } from '../lib/format.js';
import type { Query } from '../lib/route.js';

interface BulkActionProps {
  action: Control;
  /** A filter, or `ids`. */
  target: Query;
  onDone: () => void;
}

/** Counts the runs that an action would reach, and asks before it touches them. */
export function BulkAction({ action, target, onDone }: BulkActionProps): ReactNode {
  const verb = capitalized(action);
  const { done, effect } = CONTROLS[action];

  async function ask(): Promise<Question> {
    const { matched, createdBefore } = await read('preview', { ...target, action });
    const children =
      !target.ids && !target.parent && 'Child runs are not counted: they follow their parents.';
    if (matched === 0)
      return {
        title: `No runs to ${action}`,
        verb,
        body: <p>None that match can take this action. {children}</p>,
      };
    const runs = plural(matched, 'run');
    return {
      title: `${verb} ${runs}?`,
      verb: `${verb} ${runs}`,
      danger: action === 'cancel',
      body: (
        <p>
          {effect} {action === 'cancel' && 'Compensations run.'} {children}
        </p>
      ),
      async perform() {
        const { changed, outcomes, errors } = await act('bulk', { ...target, action, createdBefore });
        const left = Object.entries(outcomes)
          .filter(([outcome]) => outcome !== done.toLowerCase())
          .map(([outcome, count]) => `${number(count)} ${outcomeInWords(outcome)}`);
        const summary = `${done} ${plural(changed, 'run')}.${left.length > 0 ? ` Left as they were: ${left.join(', ')}.` : ''}`;
        if (errors[0]) throw new Error(`${summary} ${errors[0].message}`);
        onDone();
        return summary;
      },
    };
  }

  return <Action label={`${verb} ${target.ids ? 'selected' : 'all'}`} onPress={ask} />;
}
