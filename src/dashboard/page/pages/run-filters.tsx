import { useEffect, useState, type ComponentProps, type ReactNode } from 'react';
import { Tabs } from '../components/basics.js';
import { useLive } from '../lib/api.js';
import { capitalized } from '../lib/format.js';
import { go, href, type Query } from '../lib/route.js';

const STATES = ['running', 'paused', 'compensating', 'failed', 'completed', 'cancelled'];
const FIELDS = ['state', 'name', 'parent', 'createdAfter', 'createdBefore'];

/** The part of an address that narrows the list. Anything else in it must not pass for a filter. */
export function filterIn(query: Query): Query {
  return Object.fromEntries(
    Object.entries(query).filter(([field, value]) => FIELDS.includes(field) && value),
  );
}

export function RunFilters({ filter }: { filter: Query }): ReactNode {
  const workers = useLive('workers', {}, { every: 60_000 }).data ?? [];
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
        onCommit={(value) => change({ [field]: value && new Date(value).toJSON() })}
      />
    </label>
  );

  return (
    <div className="row apart">
      <Tabs label="State" tabs={tabs} />
      <div className="row filters">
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
        {timeInput('createdBefore', 'To')}
        {Object.keys(filter).length > 0 && (
          <a className="small" href={href('runs')}>
            Clear
          </a>
        )}
      </div>
    </div>
  );
}

type InputProps = Omit<ComponentProps<'input'>, 'value'> & {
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
