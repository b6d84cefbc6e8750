import { beforeAll, describe, expect, it } from 'vitest';
import { findPostgresBinaries } from '../support/postgres-binaries.js';
import { check, type CheckName } from './checker.js';
import type { Evidence } from './evidence.js';
import type { Entry } from './journal.js';
import { judgeFlatness } from './soak.js';
import { storm, type Aftermath } from './storm.js';

const first = <Type extends Entry['type']>({ entries }: Evidence, type: Type) =>
  entries.find((entry) => entry.type === type) as Entry & { type: Type };
const completed = ({ steps }: Evidence, name: string) =>
  steps.filter(({ kind, nodeId, state }) => (nodeId ?? kind) === name && state === 'completed');
const job = (evidence: Evidence, name: string) =>
  evidence.runs.find((run) => run.name === name && run.input.token)!;

/** Makes every call of a handler last from 0 to 1. */
function allAtOnce({ entries }: Evidence) {
  for (const entry of entries) if (entry.type === 'effect') Object.assign(entry, { start: 0, end: 1 });
}

function crowd(evidence: Evidence, name: string) {
  allAtOnce(evidence);
  const run = job(evidence, name);
  evidence.runs.push(run, run);
}

/** For each check, a change to true evidence that it must notice. */
const FORGERIES: Record<CheckName, (evidence: Evidence) => unknown> = {
  'acknowledged runs exist': (e) => first(e, 'acknowledged').ids.push('lost'),
  'a call makes all its runs once, or none': (e) => e.runs.push({ ...job(e, 'plain'), id: 'copy' }),
  'a refused or duplicate call makes no run': (e) =>
    e.entries.push({ type: 'refused', token: job(e, 'plain').input.token }),
  'runs end as they should': (e) => (job(e, 'plain').state = 'running'),
  'a step has one outcome, from a call of its handler': (e) => e.steps.push(e.steps[0]!),
  'a handler runs only under a lease of its own': (e) => (completed(e, 'plain')[0]!.leases = 0),
  'a result that was given stands': (e) => (first(e, 'result').by = 'another'),
  'a step follows its dependencies, and gets their recorded outputs': allAtOnce,
  'a completed workflow ran every node that it should': (e) =>
    completed(e, 'deliver').forEach((step) => (step.state = 'cancelled')),
  'an accepted signal reaches its wait': (e) =>
    completed(e, 'close').forEach(({ input }) => (input[0] = null)),
  'a sequence runs one at a time, in call order': (e) =>
    e.runs.filter(({ name }) => name === 'ordered').forEach(({ input }) => (input.index *= -1)),
  'a concurrency limit holds': (e) => crowd(e, 'limited'),
  'runs with one unique key never overlap': (e) => crowd(e, 'unique'),
  'a rate limit holds': (e) => e.runs.push(...Array(20).fill(job(e, 'rated'))),
  'an idempotency key makes one run': (e) => e.runs.push(job(e, 'once')),
  'each slot of a schedule makes one run': (e) =>
    completed(e, 'tick').forEach(({ output }) => (output.slot = 0)),
  "a transfer's writes happen exactly once": (e) => e.ledger.push(e.ledger[0]!),
  "the bank's total never changes": (e) => e.totals[0]!++,
  'nothing is orphaned': (e) => e.steps.push({ ...e.steps[0]!, runId: 'gone' }),
};

describe.runIf(findPostgresBinaries())('the checker', () => {
  let aftermath: Aftermath;
  beforeAll(async () => {
    aftermath = await storm({
      seed: 1,
      workers: 1,
      producers: 1,
      rate: 1200,
      duration: 3000,
      faults: 0,
      steps: 0,
    });
  });

  it('finds nothing wrong with a calm run, and has something to examine for each check', () => {
    expect(aftermath.incidents).toEqual([]);
    expect(
      check(aftermath.evidence).filter((one) => one.examined === 0 || one.violations.length > 0),
    ).toEqual([]);
  });

  it.each(Object.entries(FORGERIES))('fails unless %s', (name, forge) => {
    const forged = structuredClone(aftermath.evidence);
    forge(forged);
    expect(check(forged).find((verdict) => verdict.check === name)!.violations).not.toEqual([]);
  });
});

it('a soak is judged flat after its warm-up, and not if a figure keeps growing', () => {
  const samples = Array.from({ length: 21 }, (_, minute) => ({
    steps: minute,
    'heap MB': 80 + 2 * minute,
    'RSS MB': Math.min(400, 100 * minute),
    'tables MB': minute,
    'p50 ms': minute === 18 ? 500 : 5,
    'p99 ms': 20,
  }));
  const growing = judgeFlatness(samples).filter(({ flat }) => !flat);
  expect(growing.map(({ figure }) => figure)).toEqual(['heap MB', 'tables MB']);
});
