import { useEffect, useState, type ReactNode } from 'react';
import { refresh, type Live } from '../lib/api.js';
import { number, relative } from '../lib/format.js';
import type { Tone } from './state.js';

interface Parent {
  children?: ReactNode;
}

/** The heading of a page, and the title of its tab. */
export function Heading({
  title,
  beside,
  children,
}: Parent & { title: string; beside?: ReactNode }): ReactNode {
  useEffect(() => void (document.title = `${title} · Cyclone`), [title]);
  return (
    <div className="row apart">
      <div className="row">
        <h1>{title}</h1>
        {beside}
      </div>
      <div className="row">{children}</div>
    </div>
  );
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ReactNode }): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div className="row small muted">{aside}</div>
      </header>
      {children}
    </section>
  );
}

export function Notice({ tone, action, children }: Parent & { tone: Tone; action?: ReactNode }): ReactNode {
  return (
    <div className="notice" data-tone={tone} role={tone === 'bad' ? 'alert' : undefined}>
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Empty({ title, children }: Parent & { title: string }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** Shows what has been read, and says so when it could not be, or is out of date. */
export function Loaded<T>({
  live,
  children,
}: {
  live: Live<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  const { data, error } = live;
  return (
    <>
      <ReadError live={live} />
      {data ? children(data) : !error && <p className="empty loading">Loading…</p>}
    </>
  );
}

export function ReadError({ live: { data, error } }: { live: Live<unknown> }): ReactNode {
  if (!error) return null;
  return (
    <Notice tone="bad" action={<button onClick={refresh}>Try again</button>}>
      <strong>{data ? 'This is out of date.' : 'This could not be loaded.'}</strong> {error.message}
    </Notice>
  );
}

export interface Column<Row> {
  readonly title: ReactNode;
  readonly cell: (row: Row) => ReactNode;
  readonly className?: 'right' | 'narrow' | 'right narrow';
}

interface TableProps<Row> {
  rows: readonly Row[];
  columns: readonly (Column<Row> | false)[];
  keyOf: (row: Row) => string | number;
  isCurrent?: (row: Row) => boolean;
  empty?: ReactNode;
}

export function Table<Row>({ rows, keyOf, isCurrent, empty, ...props }: TableProps<Row>): ReactNode {
  if (rows.length === 0) return empty;
  const columns = props.columns.filter((column) => column !== false);
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, className }, index) => (
              <th key={index} className={className}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)} aria-current={isCurrent?.(row)}>
              {columns.map(({ cell, className }, index) => (
                <td key={index} className={className}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const NONE = <span className="muted">–</span>;

export function countColumn<Row>(title: string, countOf: (row: Row) => number): Column<Row> {
  return { title, className: 'right', cell: (row) => (countOf(row) === 0 ? NONE : number(countOf(row))) };
}

export function nameColumn<Row>(title: string, nameOf: (row: Row) => string): Column<Row> {
  return {
    title,
    cell: (row) => (
      <strong>
        <Clip text={nameOf(row)} />
      </strong>
    ),
  };
}

export function actionColumn<Row>(cell: Column<Row>['cell']): Column<Row> {
  return { title: <span className="unseen">Actions</span>, className: 'right', cell };
}

/** Text of any length, kept to one line. */
export function Clip({ text, wide }: { text: string; wide?: boolean }): ReactNode {
  return (
    <span className={wide ? 'clip wide' : 'clip'} title={text}>
      {text}
    </span>
  );
}

export function Time({ at }: { at: string | null | undefined }): ReactNode {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick((tick) => tick + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  if (!at) return NONE;
  return (
    <time dateTime={at} title={`${new Date(at).toLocaleString()}\n${at}`}>
      {relative(at)}
    </time>
  );
}

/** The age of figures that the server shares between pages. */
export function Counted({ at }: { at: string }): ReactNode {
  return (
    <span>
      Counted <Time at={at} />
    </span>
  );
}

/** Labelled values. Those that are absent are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(([label, value]) =>
        value ? (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

interface Tab {
  readonly title: string;
  readonly href: string;
  readonly current: boolean;
}

export function Tabs({ label, tabs }: { label: string; tabs: readonly Tab[] }): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ title, href, current }) => (
        <a key={title} href={href} aria-current={current || undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}
