import { createContext, use, useEffect, useRef, useState, type ReactNode } from 'react';
import { Notice } from './basics.js';

export interface Toast {
  readonly tone: 'good' | 'bad';
  readonly text: string;
}

/** What is asked before a change. Without `perform` there is nothing to agree to. */
export interface Question {
  readonly title: string;
  readonly body: ReactNode;
  readonly verb: string;
  readonly danger?: boolean;
  /** Makes the change, and gives a sentence that says what it did. */
  readonly perform?: (form: FormData) => Promise<string>;
}

/** The app shows toasts and questions, so that they outlive a button that the next read takes away. */
export const Session = createContext({
  readOnly: true,
  tell: (_toast: Toast): void => {},
  ask: (_question: Question): void => {},
});

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ReactNode;
}

export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <div className="stack">
        <h2>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

/** Closing the element itself, unlike removing it, gives the focus back to what opened it. */
export function CloseDialog({ label, disabled }: { label: string; disabled?: boolean }): ReactNode {
  return (
    <button
      type="button"
      disabled={disabled}
      onClick={(event) => event.currentTarget.closest('dialog')?.close()}
    >
      {label}
    </button>
  );
}

export function Confirmation({ question, onClose }: { question: Question; onClose: () => void }): ReactNode {
  const { tell } = use(Session);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const { title, body, verb, danger, perform } = question;

  async function submit(form: HTMLFormElement): Promise<void> {
    const dialog = form.closest('dialog')!;
    setBusy(true);
    try {
      tell({ tone: 'good', text: await perform!(new FormData(form)) });
      dialog.close();
    } catch (error) {
      const { message } = error as Error;
      // Escape closes the dialog even while the change is under way.
      if (dialog.open && dialog.isConnected) setProblem(message);
      else tell({ tone: 'bad', text: message });
      setBusy(false);
    }
  }

  return (
    <Dialog title={title} onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        {body}
        {problem && <Notice tone="bad">{problem}</Notice>}
        <div className="row end">
          <CloseDialog label="Back" disabled={busy} />
          {perform && (
            <button className={danger ? 'danger' : 'primary'} disabled={busy}>
              {busy ? 'Working…' : verb}
            </button>
          )}
        </div>
      </form>
    </Dialog>
  );
}

interface ActionProps {
  label: string;
  primary?: boolean;
  /** Gives a question to ask first, or makes the change and says what it did. */
  onPress: () => Question | Promise<Question | string>;
}

/** The button for any change. A read-only page has none. */
export function Action({ label, primary, onPress }: ActionProps): ReactNode {
  const { readOnly, tell, ask } = use(Session);
  const [busy, setBusy] = useState(false);
  if (readOnly) return null;

  async function press(): Promise<void> {
    if (busy) return;
    setBusy(true);
    try {
      const outcome = await onPress();
      if (typeof outcome === 'string') tell({ tone: 'good', text: outcome });
      else ask(outcome);
    } catch (error) {
      tell({ tone: 'bad', text: (error as Error).message });
    }
    setBusy(false);
  }

  return (
    <button className={primary ? 'primary' : undefined} aria-busy={busy} onClick={() => void press()}>
      {label}
    </button>
  );
}
