import type { ReactNode } from 'react';
import { act, type Reads } from '../lib/api.js';
import { plural } from '../lib/format.js';
import { href } from '../lib/route.js';
import { Action } from './actions.js';
import { Notice } from './basics.js';

export function ResumeQueue({ name, label = 'Resume' }: { name: string; label?: string }): ReactNode {
  const resume = async (): Promise<string> => {
    await act('queue', { name, action: 'resume' });
    return `Resumed the queue ${name}.`;
  };
  return <Action label={label} onPress={resume} />;
}

export function SeeWorkers(): ReactNode {
  return (
    <a className="button" href={href('deploy')}>
      See workers
    </a>
  );
}

export function Unserved({
  work,
  action,
}: {
  work: Reads['attention']['unserved'];
  action?: ReactNode;
}): ReactNode {
  if (work.length === 0) return null;
  return (
    <Notice tone="warn" action={action}>
      <strong>Some work is unserved.</strong> It is safe, and runs as soon as a worker with its handler
      starts.
      <ul>
        {work.map(({ kind, queue, steps }) => (
          <li key={`${kind}\n${queue}`}>
            {plural(steps, 'step')} of <code>{kind}</code> in the queue <code>{queue}</code>
          </li>
        ))}
      </ul>
    </Notice>
  );
}
