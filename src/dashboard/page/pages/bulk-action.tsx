import type { ReactNode } from 'react';
import { UNCHANGED } from '../../../../lib/client/actions/outcome-words.js';
import { Action, type Question } from '../components/actions.js';
import { act, read, type Actions } from '../lib/api.js';
import { CONTROLS, type Control } from '../lib/controls.js';
import { plural } from '../lib/format.js';
import type { Query } from '../lib/route.js';

interface BulkActionProps {
  action: Control;
  /** A filter, or `ids`. */
  target: Query;
  onDone: () => void;
}

/** Counts the runs that an action would reach, and asks before it touches them. */
export function BulkAction({ action, target, onDone }: BulkActionProps): ReactNode {
  const { command, done, effect } = CONTROLS[action];

  async function ask(): Promise<Question> {
    const { matched, createdBefore } = await read('preview', { ...target, action });
    const children =
      !target.ids && !target.parent && 'Child runs are not counted: they follow their parents.';
    const verb = command(plural(matched, 'run'));
    if (matched === 0)
      return {
        title: 'Nothing to do',
        verb,
        body: <p>No run that matches can take this action. {children}</p>,
      };
    return {
      title: `${verb}?`,
      verb,
      danger: action === 'cancel',
      body: (
        <p>
          {effect} {caveatOf(action, target)} {children}
        </p>
      ),
      async perform() {
        const result = await act('bulk', { ...target, action, createdBefore });
        const summary = [`${done} ${plural(result.changed, 'run')}.`, ...leftAlone(result)].join(' ');
        if (result.errors[0]) throw new Error(`${summary} ${result.errors[0].message}`);
        onDone();
        return summary;
      },
    };
  }

  return <Action label={command(target.ids ? 'selected' : 'all')} onPress={ask} />;
}

function caveatOf(action: Control, { ids }: Query): string | undefined {
  if (action === 'cancel') return 'Compensations run.';
  if (action === 'runNow') return `Work that was delayed on purpose ${ids ? 'starts too' : 'is left alone'}.`;
  return undefined;
}

function leftAlone({ outcomes }: Actions['bulk']): string[] {
  return Object.entries(UNCHANGED).flatMap(([outcome, reason]) => {
    const runs = outcomes[outcome as keyof typeof outcomes];
    return runs ? [`${plural(runs, 'run')} ${reason}.`] : [];
  });
}
