import { use, useEffect, useState, type ReactNode } from 'react';
import { Session } from '../components/actions.js';
import { Clip, Empty, Heading, Loaded, Table, Tabs, Time } from '../components/basics.js';
import { Badge } from '../components/state.js';
import { now, useLive, type Reads } from '../lib/api.js';
import { CONTROLS, controlsFor, type Control } from '../lib/controls.js';
import { capitalized, duration, plural } from '../lib/format.js';
import { go, href, type Query } from '../lib/route.js';
import { BulkAction } from './bulk-action.js';

type Run = Reads['runs']['items'][number];

const STATES = ['running', 'paused', 'compensating', 'failed', 'completed', 'cancelled'];

export function RunsPage({ query }: { query: Query }): ReactNode {
  const { search, before, ...filter } = query;
  const live = useLive('runs', query);
  const only = search && live.data?.items.length === 1 ? live.data.items[0] : undefined;
  useEffect(() => only && location.replace(href(`runs/${only.id}`)), [only]);

  return (
    <>
      <Heading title={search ? `Runs for “${search}”` : 'Runs'} />
      {!search && <Filters filter={filter} />}
      <Loaded live={live}>{(page) => <RunList key={href('', query)} query={query} {...page} />}</Loaded>
    </>
  );
}

function Filters({ filter }: { filter: Query }): ReactNode {
  const workers = useLive('workers', {}, 60_000).data ?? [];
  const names = new Set(workers.flatMap(({ kinds, workflows }) => [...Object.keys(workflows), ...kinds]));
  const change = (changes: Query): void => go('runs', { ...filter, ...changes });
  const tabs = [undefined, ...STATES].map((state) => ({
    title: capitalized(state ?? 'all'),
    href: href('runs', { ...filter, state }),
    current: filter.state === state,
  }));
  const timeInput = (field: string, label: string): ReactNode => (
    <label className="row small muted">
      {label}
      <CommittedInput
        type="datetime-local"
        value={toLocalTime(filter[field])}
        onCommit={(value) => change({ [field]: value && new Date(value).toISOString() })}
      />
    </label>
  );

  return (
    <div className="row apart">
      <Tabs label="State" tabs={tabs} />
      <div className="row">
        {filter.parent && (
          <a className="small" href={href(`runs/${filter.parent}`)}>
            Children of one run
          </a>
        )}
        <CommittedInput
          list="names"
          aria-label="Workflow or kind"
          placeholder="Workflow or kind"
          value={filter.name ?? ''}
          onCommit={(name) => change({ name: name.trim() })}
        />
        <datalist id="names">
          {[...names].map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        {timeInput('createdAfter', 'From')}
        {timeInput('createdBefore', 'to')}
        {Object.keys(filter).length > 0 && (
          <a className="small" href={href('runs')}>
            Clear
          </a>
        )}
      </div>
    </div>
  );
}

type InputProps = Omit<React.ComponentProps<'input'>, 'value'> & {
  value: string;
  onCommit: (value: string) => void;
};

/** Takes effect on Enter or on leaving it, so that half a name or date never reaches the history. */
function CommittedInput({ value, onCommit, ...props }: InputProps): ReactNode {
  const [draft, setDraft] = useState(value);
  useEffect(() => setDraft(value), [value]);
  const commit = (): void => {
    if (draft !== value) onCommit(draft);
  };
  return (
    <input
      {...props}
      value={draft}
      onChange={(event) => setDraft(event.target.value)}
      onBlur={commit}
      onKeyDown={(event) => event.key === 'Enter' && commit()}
    />
  );
}

function toLocalTime(iso = ''): string {
  const time = new Date(iso);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toJSON()?.slice(0, 16) ?? '';
}

function RunList({ query, items, more }: Reads['runs'] & { query: Query }): ReactNode {
  const { search, before, ...filter } = query;
  const { readOnly } = use(Session);
  const [chosen, setChosen] = useState<ReadonlySet<string>>(new Set());
  const selected = items.filter(({ id }) => chosen.has(id));
  const toggle = (id: string): void =>
    setChosen(new Set(chosen.has(id) ? [...chosen].filter((other) => other !== id) : [...chosen, id]));
  const targetOf = (action: Control): Query | undefined => {
    const applies = (state: string): boolean => controlsFor(state).includes(action);
    const ids = selected.filter(({ state }) => applies(state)).map(({ id }) => id);
    if (selected.length > 0) return ids.length > 0 ? { ids: ids.join() } : undefined;
    const isNarrowed = !search && Object.keys(filter).length > 0;
    return isNarrowed && (!filter.state || applies(filter.state)) ? filter : undefined;
  };

  if (items.length === 0)
    return (
      <div className="card">
        <NoRuns query={query} />
      </div>
    );
  return (
    <section className="card">
      <header>
        <span className="muted small">
          {selected.length > 0
            ? `${selected.length} selected`
            : `${more || before ? 'A page of ' : ''}${plural(items.length, 'run')}, newest first`}
        </span>
        <div className="row">
          {(Object.keys(CONTROLS) as Control[]).map((action) => {
            const target = targetOf(action);
            return (
              target && (
                <BulkAction
                  key={action}
                  action={action}
                  target={target}
                  onDone={() => setChosen(new Set())}
                />
              )
            );
          })}
        </div>
      </header>
      <Table<Run>
        rows={items}
        keyOf={({ id }) => id}
        columns={[
          !readOnly && {
            className: 'narrow',
            title: (
              <input
                type="checkbox"
                aria-label="Select this page"
                checked={selected.length === items.length}
                onChange={({ target }) => setChosen(new Set(target.checked ? items.map(({ id }) => id) : []))}
              />
            ),
            cell: ({ id }) => (
              <input
                type="checkbox"
                aria-label={`Select ${id}`}
                checked={chosen.has(id)}
                onChange={() => toggle(id)}
              />
            ),
          },
          {
            title: 'Run',
            cell: ({ id, name, type, parent }) => (
              <div className="row">
                <a className="name" href={href(`runs/${id}`)} data-row>
                  <Clip text={name} />
                </a>
                <span className="muted small">{parent ? 'child' : type}</span>
              </div>
            ),
          },
          { title: 'State', cell: ({ state }) => <Badge state={state} /> },
          { title: 'Error', cell: ({ error }) => error && <Clip wide text={error.message} /> },
          {
            title: 'Id',
            cell: ({ id }) => (
              <code className="muted" title={id}>
                …{id.slice(-12)}
              </code>
            ),
          },
          { title: 'Created', className: 'right', cell: ({ createdAt }) => <Time at={createdAt} /> },
          { title: 'Duration', className: 'right', cell: durationOf },
        ]}
      />
      {(more || before) && (
        <footer className="row end">
          {before && (
            <a className="button" href={href('runs', { ...query, before: undefined })}>
              Newest
            </a>
          )}
          {more && (
            <a
              className="button"
              href={href('runs', { ...query, before: items.at(-1)!.id })}
              onClick={() => scrollTo(0, 0)}
            >
              Older
            </a>
          )}
        </footer>
      )}
    </section>
  );
}

export function durationOf({ createdAt, finishedAt }: Pick<Run, 'createdAt' | 'finishedAt'>): string {
  return duration((finishedAt ? Date.parse(finishedAt) : now()) - Date.parse(createdAt));
}

function NoRuns({ query }: { query: Query }): ReactNode {
  if (query.search) {
    return (
      <Empty title="No run has this id or key">
        Give a whole id, or a unique, idempotency or debounce key that is still held. Old runs may have been
        purged.
      </Empty>
    );
  }
  if (Object.keys(query).length > 0)
    return (
      <Empty title="No runs match">
        <a href={href('runs')}>Clear the filters</a>
      </Empty>
    );
  return (
    <Empty title="No runs yet">
      They appear here once the app calls <code>cyclone.enqueue()</code> or <code>cyclone.submit()</code>.
    </Empty>
  );
}
