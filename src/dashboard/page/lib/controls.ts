export type Control = 'retry' | 'runNow' | 'resume' | 'pause' | 'cancel';

interface ControlInfo {
  /** The states of the runs that it applies to. */
  readonly states: readonly string[];
  /** The words of its button, around what it acts on. */
  readonly command: (what: string) => string;
  readonly done: string;
  readonly effect: string;
}

/** What can be done to runs, in the order of the buttons. */
export const CONTROLS: Readonly<Record<Control, ControlInfo>> = {
  retry: {
    states: ['failed'],
    command: (what) => `Retry ${what}`,
    done: 'Retried',
    effect: 'Failed steps start again with fresh attempts. Completed steps keep their results.',
  },
  runNow: {
    states: ['running', 'compensating'],
    command: (what) => `Run ${what} now`,
    done: 'Expedited',
    effect: 'Steps that wait between two attempts try again now. Pauses, limits and sequences still hold.',
  },
  resume: {
    states: ['paused'],
    command: (what) => `Resume ${what}`,
    done: 'Resumed',
    effect: 'Held steps become ready again.',
  },
  pause: {
    states: ['running', 'compensating'],
    command: (what) => `Pause ${what}`,
    done: 'Paused',
    effect: 'Running steps finish, and nothing new starts until you resume.',
  },
  cancel: {
    states: ['running', 'paused', 'compensating'],
    command: (what) => `Cancel ${what}`,
    done: 'Cancelled',
    effect: 'Running handlers are aborted and child runs are cancelled. This cannot be undone.',
  },
};

export const ALL_CONTROLS = Object.keys(CONTROLS) as readonly Control[];

export function appliesTo(control: Control, state: string): boolean {
  return CONTROLS[control].states.includes(state);
}
