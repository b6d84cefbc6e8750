import { batchLength } from '../runtime/batcher.js';
import type { Placement, Submission } from '../runtime/submission.js';
import { lockUnstarted, replaceJobs, replaceRuns } from '../store/admission/debounce.js';
import { deleteKeys, passKeys, type HeldKey, type Holder } from '../store/admission/keys.js';
import type { Session } from '../store/connection/session.js';
import { FeatureUnsupportedError, KindRetiredError } from '../values/errors.js';
import { acquireKeys, idOfKey, inBatches } from './keys.js';

/** A run that is to be made unless one of its keys is held. A debounce key comes alone. */
export interface KeyedRun {
  readonly submission: Submission;
  readonly placement: Placement;
  /** Of two that are held, the first decides. */
  readonly keys: readonly HeldKey[];
}

export interface KeyedResult {
  readonly runId: string;
  readonly duplicate: boolean;
}

export interface KeyedWrite {
  /** One for each run, in order. */
  readonly results: readonly KeyedResult[];
  readonly created: readonly Submission[];
  /** Those whose content went into a debounced run that existed already. */
  readonly merged: readonly Submission[];
}

/** Settles the runs' keys inside a transaction, and has `write` insert the new runs and vet the merged ones. */
export async function writeKeyed(
  session: Session,
  runs: readonly KeyedRun[],
  write: (created: readonly Submission[], merged: readonly Submission[]) => Promise<unknown>,
): Promise<KeyedWrite> {
  const wanted = new Map<string, HeldKey>();
  const latest = new Map<string, KeyedRun>();
  for (const run of runs) {
    for (const key of run.keys) {
      const id = idOfKey(key);
      if (key.type === 'debounce') latest.set(id, run);
      if (key.type === 'debounce' || !wanted.has(id)) wanted.set(id, key);
    }
  }
  const former = await acquireKeys(session, wanted);
  const holders = await stillHeld(session, former, latest);
  const replacements = [...latest].flatMap(([id, run]) =>
    holders.has(id) ? { ...run, id: holders.get(id)! } : [],
  );

  const merged = replacements.map(({ submission }) => submission);
  const created: Submission[] = [];
  const results = runs.map((run): KeyedResult => {
    const ids = run.keys.map(idOfKey);
    const holder = ids.map((id) => holders.get(id)).find((runId) => runId !== undefined);
    const { submission } = latest.get(ids[0] ?? '') ?? run;
    if (holder === undefined) created.push(submission);
    const runId = holder ?? submission.runId;
    // An idempotency key goes on giving the answer that it gave first, even if that was another call's run.
    ids.forEach((id, index) => {
      if (!holders.has(id) && (holder === undefined || run.keys[index]!.type === 'idempotency'))
        holders.set(id, runId);
    });
    return { runId, duplicate: holder !== undefined };
  });

  const inserted = [...wanted].filter(([id]) => !former.has(id));
  const release = (keys: typeof inserted): Promise<void> =>
    inBatches(keys, (batch) =>
      deleteKeys(
        session,
        batch.map(([, key]) => key),
      ),
    );
  try {
    await write(created, merged);
  } catch (error) {
    // These errors do not abort the app's transaction, which may yet commit.
    if (error instanceof KindRetiredError || error instanceof FeatureUnsupportedError)
      await release(inserted);
    throw error;
  }
  await release(inserted.filter(([id]) => !holders.has(id)));
  const passed = [...wanted].flatMap(([id, key]) => {
    const runId = holders.get(id);
    return runId === undefined || runId === (former.get(id) ?? key).runId ? [] : { ...key, runId };
  });
  await inBatches(passed, (batch) => passKeys(session, batch));
  await replace(session, replacements);
  return { results, created, merged };
}

/** The run of each key that is still held. A debounce key is held only until its run starts. */
async function stillHeld(
  session: Session,
  former: ReadonlyMap<string, Holder>,
  debounced: ReadonlyMap<string, unknown>,
): Promise<Map<string, string>> {
  const held = new Map([...former].flatMap(([id, { runId, holds }]) => (holds ? [[id, runId]] : [])));
  await inBatches(
    [...held].filter(([id]) => debounced.has(id)),
    async (batch) => {
      const unstarted = await lockUnstarted(
        session,
        batch.map(([, runId]) => runId),
      );
      for (const [id, runId] of batch) if (!unstarted.has(runId)) held.delete(id);
    },
  );
  return held;
}

async function replace(
  session: Session,
  replacements: readonly (KeyedRun & { id: string })[],
): Promise<void> {
  const sizes = replacements.map(({ submission }) => submission);
  for (let start = 0; start < sizes.length;) {
    const batch = replacements.slice(start, (start += batchLength(sizes, start)));
    const jobs = batch.flatMap(({ id, submission }) =>
      submission.runs ? [] : { ...submission.steps![0]!, runId: id },
    );
    const runs = batch.flatMap(({ id, submission, placement }) => {
      const own = submission.runs?.at(-1);
      return own ? { ...own, ...placement, id, deadlineAt: own.run.progress.deadlineAt } : [];
    });
    if (jobs.length > 0) await replaceJobs(session, jobs);
    if (runs.length > 0) await replaceRuns(session, runs);
  }
}
