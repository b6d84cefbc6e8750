import { isFinal } from '../../run/run.js';
import { checkOptions } from '../../values/limits.js';
import { describeSnapshot } from '../queries/describe.js';
import type { RunDescription } from '../queries/description.js';
import type { ClientServices } from '../services.js';

export interface WatchOptions {
  /** Aborting it ends the iteration, without an error. */
  readonly signal?: AbortSignal;
}

interface Observer {
  next(description: RunDescription): void;
  error(error: unknown): void;
  complete(): void;
}

type Descriptions = (leaving: AbortController) => AsyncGenerator<RunDescription, void>;

export function watchRun(
  { lifecycle, runtime, watchers }: ClientServices,
  id: string,
  options: WatchOptions,
  visible?: Promise<void>,
): AsyncIterable<RunDescription> {
  checkOptions(options, ['signal'], 'options');
  const { signal } = options;
  const descriptions: Descriptions = async function* (leaving) {
    if (signal?.aborted) return;
    const leave = (): void => leaving.abort();
    signal?.addEventListener('abort', leave);
    try {
      const left = new Promise((resolve) => leaving.signal.addEventListener('abort', resolve));
      await lifecycle.open();
      await Promise.race([visible, left]);
      let sighting = await watchers.next(id, undefined, leaving.signal);
      while (sighting) {
        yield await describeSnapshot(runtime, runtime.calls, sighting.snapshot);
        if (isFinal(sighting.snapshot.state)) return;
        sighting = await watchers.next(id, sighting.version, leaving.signal);
      }
    } finally {
      signal?.removeEventListener('abort', leave);
    }
  };
  // rxjs leaves an async iterable only at its next value, which a waiting run may not give for days.
  // It looks for the observable protocol first, and through that it leaves at once.
  const observable = (Symbol as { observable?: symbol }).observable ?? '@@observable';
  return {
    [Symbol.asyncIterator]: () => iterate(descriptions),
    [observable]: () => ({ subscribe: (observer: Observer) => subscribe(descriptions, observer) }),
  };
}

/** A generator's own `return` would queue behind a `next` that is still waiting. */
function iterate(descriptions: Descriptions): AsyncIterator<RunDescription> {
  const leaving = new AbortController();
  const generator = descriptions(leaving);
  return {
    next: () => generator.next(),
    return: () => (leaving.abort(), generator.return(undefined)),
  };
}

function subscribe(descriptions: Descriptions, observer: Observer): { unsubscribe(): void } {
  const leaving = new AbortController();
  const forward = async (): Promise<void> => {
    for await (const description of descriptions(leaving)) observer.next(description);
  };
  forward().then(
    () => observer.complete(),
    (error: unknown) => observer.error(error),
  );
  return { unsubscribe: () => leaving.abort() };
}
