import { use, useEffect, useState, type ReactNode } from 'react';
import { Session } from '../components/actions.js';
import { Clip, Empty, Heading, Loaded, Table, Time } from '../components/basics.js';
import { Badge } from '../components/state.js';
import { useLive, type Reads } from '../lib/api.js';
import { ALL_CONTROLS, appliesTo, type Control } from '../lib/controls.js';
import { lifetime, plural } from '../lib/format.js';
import { href, type Query } from '../lib/route.js';
import { BulkAction } from './bulk-action.js';
import { filterIn, RunFilters } from './run-filters.js';

type Run = Reads['runs']['items'][number];

export function RunsPage({ query }: { query: Query }): ReactNode {
  const { search } = query;
  const live = useLive('runs', query);
  const only = search && live.data?.items.length === 1 ? live.data.items[0] : undefined;
  useEffect(() => only && location.replace(href(`runs/${only.id}`)), [only]);

  return (
    <>
      <Heading title={search ? `Runs for “${search}”` : 'Runs'} />
      {!search && <RunFilters filter={filterIn(query)} />}
      <Loaded live={live}>{(page) => <RunList key={href('', query)} query={query} {...page} />}</Loaded>
    </>
  );
}

function RunList({ query, items, more }: Reads['runs'] & { query: Query }): ReactNode {
  const { search, before } = query;
  const filter = filterIn(query);
  const { readOnly } = use(Session);
  const [chosen, setChosen] = useState<ReadonlySet<string>>(new Set());
  const selected = items.filter(({ id }) => chosen.has(id));
  const toggle = (id: string): void =>
    setChosen(new Set(chosen.has(id) ? [...chosen].filter((other) => other !== id) : [...chosen, id]));
  const targetOf = (action: Control): Query | undefined => {
    const ids = selected.filter(({ state }) => appliesTo(action, state)).map(({ id }) => id);
    if (selected.length > 0) return ids.length > 0 ? { ids: ids.join() } : undefined;
    const isNarrowed = !search && Object.keys(filter).length > 0;
    return isNarrowed && (!filter.state || appliesTo(action, filter.state)) ? filter : undefined;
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
          {ALL_CONTROLS.map((action) => {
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
          {
            title: 'State',
            cell: ({ state, holdup }) => (
              <Badge state={state === 'running' && holdup ? holdup.type : state} />
            ),
          },
          items.some(({ error, holdup }) => error ?? holdup) && {
            title: 'Detail',
            cell: (run) => <Detail run={run} />,
          },
          {
            title: 'Id',
            cell: ({ id }) => (
              <code className="muted" title={id}>
                …{id.slice(-12)}
              </code>
            ),
          },
          { title: 'Created', className: 'right', cell: ({ createdAt }) => <Time at={createdAt} /> },
          { title: 'Duration', className: 'right', cell: lifetime },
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

/** A run that is compensating has an error of its own, but what needs mending now is the step that retries. */
function Detail({ run: { holdup, error } }: { run: Run }): ReactNode {
  if (!holdup) return error && <Clip wide text={error.message} />;
  if (holdup.type === 'delayed')
    return (
      <span className="muted">
        Due <Time at={holdup.until} />
      </span>
    );
  const { nodeId, item, attempt, until } = holdup;
  const step = nodeId === null ? '' : ` of ${nodeId}${item === null ? '' : `[${item}]`}`;
  return (
    <>
      <Clip wide text={`${holdup.error.name}: ${holdup.error.message}`} />
      <span className="clip wide muted small">
        Attempt {attempt}
        {step} failed
        {until && (
          <>
            , next <Time at={until} />
          </>
        )}
      </span>
    </>
  );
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
