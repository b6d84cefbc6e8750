import { createContext, use, useEffect, useRef, useState, type ReactNode } from 'react';
import { Notice } from './basics.js';

export interface Toast {
  readonly tone: 'good' | 'bad';
  readonly text: string;
}

export const Session = createContext({ readOnly: true, tell: (_toast: Toast): void => {} });

/** Makes a change, and gives a sentence that says what it did. */
type Perform = (form: FormData) => Promise<string>;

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

/** What is asked before a change. Without `perform` there is nothing to agree to. */
export interface Question {
  readonly title: string;
  readonly body: ReactNode;
  readonly verb: string;
  readonly danger?: boolean;
  readonly perform?: Perform;
}

function Confirmation({ question, onClose }: { question: Question; onClose: () => void }): ReactNode {
  const { tell } = use(Session);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const { title, body, verb, danger, perform } = question;

  async function submit(form: HTMLFormElement): Promise<void> {
    setBusy(true);
    try {
      tell({ tone: 'good', text: await perform!(new FormData(form)) });
      form.closest('dialog')?.close();
    } catch (error) {
      setProblem((error as Error).message);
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
          <button
            type="button"
            disabled={busy}
            onClick={(event) => event.currentTarget.closest('dialog')?.close()}
          >
            Back
          </button>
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
  const { readOnly, tell } = use(Session);
  const [busy, setBusy] = useState(false);
  const [question, setQuestion] = useState<Question>();
  if (readOnly) return null;

  async function press(): Promise<void> {
    if (busy) return;
    setBusy(true);
    try {
      const outcome = await onPress();
      if (typeof outcome === 'string') tell({ tone: 'good', text: outcome });
      else setQuestion(outcome);
    } catch (error) {
      tell({ tone: 'bad', text: (error as Error).message });
    }
    setBusy(false);
  }

  return (
    <>
      <button className={primary ? 'primary' : undefined} aria-busy={busy} onClick={() => void press()}>
        {label}
      </button>
      {question && <Confirmation question={question} onClose={() => setQuestion(undefined)} />}
    </>
  );
}
