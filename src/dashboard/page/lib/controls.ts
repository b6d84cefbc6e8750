/** What can be done to runs, and in which states. */
export const CONTROLS = {
  retry: {
    states: ['failed'],
    done: 'Retried',
    effect: 'Failed steps start again with fresh attempts. Completed steps keep their results.',
  },
  resume: { states: ['paused'], done: 'Resumed', effect: 'Held steps become ready again.' },
  pause: {
    states: ['running', 'compensating'],
    done: 'Paused',
    effect: 'Running steps finish, and nothing new starts until you resume.',
  },
  cancel: {
    states: ['running', 'paused', 'compensating'],
    done: 'Cancelled',
    effect: 'Running handlers are aborted and child runs are cancelled. This cannot be undone.',
  },
};

export type Control = keyof typeof CONTROLS;

export function controlsFor(state: string): Control[] {
  return (Object.keys(CONTROLS) as Control[]).filter((control) => CONTROLS[control].states.includes(state));
}

/** Why a run was left as it was: `already finished`. */
export function outcomeInWords(outcome: string): string {
  const words: Record<string, string> = {
    'has-parent': 'with a parent run',
    'key-conflict': 'whose key is taken',
  };
  return words[outcome] ?? outcome.replaceAll('-', ' ');
}
