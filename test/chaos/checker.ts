import { CaseFile, keyOf } from './case-file.js';
import type { Evidence, RunRow } from './evidence.js';
import { RULES } from './rules.js';

/** Gives one value for each thing that it examined: true, or what is wrong with it. */
type Check = (file: CaseFile) => Iterable<true | string>;

const CHECKS = {
  *'acknowledged runs exist'(file) {
    for (const { token, ids, duplicate } of file.entries('acknowledged')) {
      for (const id of ids) {
        const run = file.runs.get(id);
        yield (run && (duplicate || run.input.token === token)) || `run ${id} of call ${token} is lost`;
      }
    }
  },

  *'a call makes all its runs once, or none'(file) {
    for (const { token, count } of file.entries('asked')) {
      const made = file.madeBy(token).length;
      yield made === 0 || made === count || `call ${token} asked for ${count} runs and made ${made}`;
    }
  },

  *'a refused or duplicate call makes no run'(file) {
    const duplicates = file.entries('acknowledged').filter(({ duplicate, token }) => duplicate && token);
    for (const { token } of [...file.entries('refused'), ...duplicates])
      yield file.madeBy(token).length === 0 || `call ${token} made a run`;
  },

  *'runs end as they should'(file) {
    const doomed = new Set(file.entries('cancelling').map(({ runId }) => runId));
    const cancelled = new Set(file.entries('cancelled').map(({ runId }) => runId));
    for (const { id, name, state, parent, input } of file.runs.values()) {
      const natural = input?.declined ? 'failed' : 'completed';
      const fits =
        state === 'cancelled'
          ? doomed.has(parent ?? id)
          : state === natural && (state === 'failed' || !cancelled.has(id));
      yield fits || `${name} ${id} is ${state}`;
    }
  },

  *'a step has one outcome, from a call of its handler'(file) {
    for (const [key, [step, second]] of Map.groupBy(file.evidence.steps, keyOf)) {
      if (second) yield `step ${key} has two rows`;
      else if (step!.state === 'completed')
        yield file.effects.get(step!.output?.by)?.step === key || `no call of ${key} gave its output`;
    }
  },

  *'a handler runs only under a lease of its own'(file) {
    const leases = new Map(file.evidence.steps.map((step) => [keyOf(step), step.leases]));
    for (const [key, { length }] of Map.groupBy(file.effects.values(), ({ step }) => step))
      yield length <= (leases.get(key) ?? 0) || `${key} ran ${length} times on ${leases.get(key)} leases`;
  },

  *'a result that was given stands'(file) {
    for (const { runId, by } of file.entries('result'))
      yield file.completedSteps(runId).some(({ output }) => output?.by === by) || `${runId} gave ${by}`;
  },

  *'a step follows its dependencies, and gets their recorded outputs'(file) {
    const recorded = new Set(file.evidence.steps.map(({ output }) => output?.by));
    for (const step of file.evidence.steps) {
      if (step.kind !== 'stage' || step.state !== 'completed') continue;
      const start = file.effects.get(step.output?.by)?.start ?? NaN;
      for (const [, by] of JSON.stringify(step.input).matchAll(/"by":"(.*?)"/g))
        yield (
          (recorded.has(by) && (file.effects.get(by!)?.end ?? NaN) <= start) || `${keyOf(step)} got ${by}`
        );
    }
  },

  *'a completed workflow ran every node that it should'(file) {
    const children = Map.groupBy(file.named('shipping'), ({ parent }) => parent);
    for (const { id, state, input } of file.named('fulfilment')) {
      if (state !== 'completed') continue;
      const steps = [{ id }, ...(children.get(id) ?? [])].flatMap((run) => file.completedSteps(run.id));
      const ran = String(steps.map(({ nodeId }) => nodeId!).sort());
      const branch = input.express ? 'express' : 'standard';
      const due: string[] = ['open', 'pack', 'deliver', 'close', branch, ...input.items.map(() => 'pick')];
      yield ran === String(due.sort()) || `${id} ran ${ran}`;
    }
  },

  *'an accepted signal reaches its wait'(file) {
    for (const { runId, value } of file.entries('signalled')) {
      const close = file.completedSteps(runId).find(({ nodeId }) => nodeId === 'close');
      if (close) yield close.input[0] === value || `${runId} got ${close.input[0]}`;
    }
  },

  *'a sequence runs one at a time, in call order'(file) {
    // A call that failed in doubt may land after a later one.
    const acknowledged = new Set(file.entries('acknowledged').map(({ token }) => token));
    const call = ({ input }: RunRow) => Number(input.token.split('#')[1]);
    for (const [key, runs] of Map.groupBy(file.named('ordered'), ({ input }) => input.key)) {
      const calls = runs
        .filter(({ input }) => acknowledged.has(input.token))
        .sort((a, b) => call(a) - call(b) || a.input.index - b.input.index)
        .flatMap((run) => file.winner(run) ?? []);
      for (const [index, next] of calls.slice(1).entries())
        yield calls[index]!.end <= next.start || `${next.step} jumped the queue of ${key}`;
    }
  },

  'a concurrency limit holds': (file) => atMostAtOnce(file, 'limited', RULES.concurrency),

  'runs with one unique key never overlap': (file) => atMostAtOnce(file, 'unique', 1),

  *'a rate limit holds'(file) {
    const { limit, per } = RULES.rate;
    const starts = file
      .named('rated')
      .flatMap(({ id }) => file.completedSteps(id).map(({ startedAt }) => startedAt!))
      .sort((a, b) => a - b);
    for (const [index, start] of starts.entries()) {
      const span = start - (starts[index - limit] ?? -Infinity);
      yield span >= per - 1 || `${limit + 1} steps started within ${span} ms`;
    }
  },

  *'an idempotency key makes one run'(file) {
    for (const [key, { length }] of Map.groupBy(file.named('once'), ({ input }) => input.key))
      yield length === 1 || `${key} made ${length} runs`;
  },

  *'each slot of a schedule makes one run'(file) {
    const slots = file
      .named('tick')
      .flatMap(({ id }) => file.completedSteps(id).map(({ output }): number => output.slot))
      .sort((a, b) => a - b);
    for (const [index, slot] of slots.slice(1).entries())
      yield slot - slots[index]! === 1000 || `slot ${slot} follows ${slots[index]}`;
  },

  *"a transfer's writes happen exactly once"(file) {
    const ledger = Map.groupBy(file.evidence.ledger, ({ runId }) => runId);
    const kindsOf = (rows: { kind: string }[] = []) => String(rows.map(({ kind }) => kind).sort());
    for (const { id, state } of file.named('transfer')) {
      const written = kindsOf(ledger.get(id));
      const allowed = state === 'completed' ? ['credit,debit'] : ['', 'debit,refund'];
      const fits = allowed.includes(written) && written === kindsOf(file.completedSteps(id));
      yield fits || `${state} transfer ${id} wrote ${written}`;
    }
  },

  *"the bank's total never changes"({ evidence }) {
    for (const total of evidence.totals)
      yield total === RULES.accounts * RULES.openingBalance || `the total was ${total}`;
  },

  *'nothing is orphaned'({ evidence, runs }) {
    for (const step of evidence.steps) yield runs.has(step.runId) || `${keyOf(step)} has no run`;
    for (const { id, parent } of evidence.runs) if (parent) yield runs.has(parent) || `${id} has no parent`;
    for (const [table, rows] of Object.entries(evidence.leftovers))
      yield rows === 0 || `${table} still has ${rows} rows`;
  },
} satisfies Record<string, Check>;

function* atMostAtOnce(file: CaseFile, name: string, limit: number): Iterable<true | string> {
  for (const [key, runs] of Map.groupBy(file.named(name), ({ input }) => input.key)) {
    let ends: number[] = [];
    for (const call of runs.flatMap((run) => file.winner(run) ?? []).sort((a, b) => a.start - b.start)) {
      ends = [...ends.filter((end) => end > call.start), call.end];
      yield ends.length <= limit || `${call.step} made ${ends.length} at once for ${key}`;
    }
  }
}

export type CheckName = keyof typeof CHECKS;

export interface Verdict {
  check: CheckName;
  examined: number;
  violations: string[];
}

/** Compares what producers were told, what handlers did, and what the tables hold. */
export function check(evidence: Evidence): Verdict[] {
  const file = new CaseFile(evidence);
  return Object.entries<Check>(CHECKS).map(([name, examine]) => {
    const findings = [...examine(file)];
    const violations = findings.filter((finding) => finding !== true);
    return { check: name as CheckName, examined: findings.length, violations };
  });
}
