import { useCallback, useEffect, useRef, useState, type ReactNode } from 'react';
import {
  CloseDialog,
  Confirmation,
  Dialog,
  Session,
  type Question,
  type Toast,
} from './components/actions.js';
import { Empty, Notice } from './components/basics.js';
import { Icon } from './components/state.js';
import { useLive } from './lib/api.js';
import { go, href, useRoute, type Route } from './lib/route.js';
import { PAGES, SHORTCUTS, useShortcuts } from './lib/shortcuts.js';
import { toggleTheme } from './lib/theme.js';
import { DeployPage } from './pages/deploy.js';
import { OverviewPage } from './pages/overview.js';
import { RunPage } from './pages/run/run.js';
import { RunsPage } from './pages/runs.js';
import { SchedulesPage } from './pages/schedules.js';

const TOAST_TIME = 6000;

export function App(): ReactNode {
  const route = useRoute();
  const session = useLive('session', {}, { every: 60_000 }).data;
  const main = useRef<HTMLElement>(null);
  const [toast, setToast] = useState<Toast>();
  const [question, setQuestion] = useState<Question>();
  const [helping, setHelping] = useState(false);
  const showHelp = useCallback(() => setHelping(true), []);
  useShortcuts(showHelp);
  useEffect(() => {
    setQuestion(undefined);
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [route.path]);
  useEffect(() => {
    // A failure stays until it is dismissed.
    const timer = toast?.tone === 'good' ? setTimeout(() => setToast(undefined), TOAST_TIME) : undefined;
    return () => clearTimeout(timer);
  }, [toast]);

  return (
    <Session value={{ readOnly: session?.readOnly ?? true, tell: setToast, ask: setQuestion }}>
      <header className="top">
        <div>
          <a className="brand" href={href('')}>
            Cyclone
          </a>
          <nav aria-label="Pages">
            {PAGES.map(({ path, title }) => (
              <a
                key={path}
                href={href(path)}
                aria-current={route.path.split('/')[0] === path ? 'page' : undefined}
              >
                {title}
              </a>
            ))}
          </nav>
          {session?.readOnly && <span className="muted small">Read-only</span>}
          <Search key={route.query.search} initial={route.query.search} />
          <button
            className="quiet"
            aria-label="Keyboard shortcuts"
            title="Keyboard shortcuts"
            onClick={showHelp}
          >
            <kbd>?</kbd>
          </button>
          <button className="quiet" aria-label="Switch theme" title="Switch theme" onClick={toggleTheme}>
            <Icon name="theme" size={18} />
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <Page key={route.path} {...route} />
      </main>
      <div className="toasts" role="status">
        {toast && (
          <Notice
            tone={toast.tone}
            action={
              <button className="quiet" onClick={() => setToast(undefined)}>
                Dismiss
              </button>
            }
          >
            {toast.text}
          </Notice>
        )}
      </div>
      {question && (
        <Confirmation key={question.title} question={question} onClose={() => setQuestion(undefined)} />
      )}
      {helping && (
        <Dialog title="Keyboard shortcuts" onClose={() => setHelping(false)}>
          <ul className="stack tight">
            {[...SHORTCUTS, ['Esc', 'Close a dialog']].map(([keys, meaning]) => (
              <li key={keys} className="row apart">
                {meaning} <kbd>{keys}</kbd>
              </li>
            ))}
          </ul>
          <div className="row end">
            <CloseDialog label="Close" />
          </div>
        </Dialog>
      )}
    </Session>
  );
}

function Page({ path, query }: Route): ReactNode {
  if (path === '') return <OverviewPage query={query} />;
  if (path === 'runs') return <RunsPage query={query} />;
  if (path.startsWith('runs/')) return <RunPage id={path.slice('runs/'.length)} query={query} />;
  if (path === 'schedules') return <SchedulesPage />;
  if (path === 'deploy') return <DeployPage />;
  return (
    <Empty title="There is no such page">
      <a href={href('')}>Go to the overview</a>
    </Empty>
  );
}

function Search({ initial = '' }: { initial?: string }): ReactNode {
  const [text, setText] = useState(initial);
  return (
    <form
      className="search"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        go('runs', { search: text.trim() });
      }}
    >
      <input
        id="search"
        aria-label="Search by id or key"
        placeholder="Search by id or key"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => event.key === 'Escape' && event.currentTarget.blur()}
      />
      <kbd aria-hidden>/</kbd>
    </form>
  );
}
