import type { Graph } from '../../graph/graph.js';
import { replyToSignal } from '../../run/advance.js';
import type { Reply, SignalEvent } from '../../run/events.js';
import type { Run } from '../../run/run.js';
import { advanceLocked } from '../../runtime/advance-locked.js';
import { commit } from '../../store/commit.js';
import type { Session } from '../../store/connection/session.js';
import { readRuns } from '../../store/runs/read-runs.js';
import { readStatus } from '../../store/runs/read-status.js';
import { RunNotFoundError, SignalRefusedError } from '../../values/errors.js';
import { checkKey, checkName, checkOptions } from '../../values/limits.js';
import { decode, encode } from '../../values/payload.js';
import { parseWith } from '../../values/schema.js';
import type { TransactionOption } from '../call-options.js';
import type { ClientServices } from '../services.js';
import { deliver } from './control.js';

export interface SignalOptions extends TransactionOption {
  /** A second signal with the same name and id is dropped. */
  readonly id?: string;
}

export interface SignalResult {
  readonly runId: string;
  readonly changed: boolean;
  /** `accepted`: a wait took it, or it is kept for one. `queued`: it is delivered when `tx` commits. */
  readonly outcome: 'accepted' | 'queued' | 'duplicate';
}

export async function sendSignal(
  services: ClientServices,
  runId: string,
  name: string,
  value: unknown,
  options: SignalOptions,
): Promise<SignalResult> {
  const { runtime, targets } = services;
  checkOptions(options, ['tx', 'id'], 'options');
  checkName(name, "A signal's name");
  const id = options.id === undefined ? undefined : checkKey(options.id, "A signal's id");
  const transaction = services.transactionOf(options);
  let payload = encode(value, 'payload', runtime.settings.maxPayloadBytes);
  await services.lifecycle.open();

  const session = transaction ?? runtime.calls;
  const run = await readRun(session, runId, name);
  const graph = await runtime.catalog.load(
    services.lookupSession(transaction) ?? runtime.calls,
    run.definition,
  );
  const schema = targets.signalSchema(graph, name);
  if (schema) {
    const parsed = await parseWith(schema, decode(payload), `The payload of signal "${name}"`);
    payload = encode(parsed, 'payload', runtime.settings.maxPayloadBytes);
  }
  const event: SignalEvent = { type: 'signal', name, payload, id };

  if (transaction) {
    // The app's transaction must not hold the run's lock, so the signal waits in the inbox.
    const reply = replyToSignal(graph, run, event, runtime.surroundings());
    if (reply !== 'applied') return resultOf(reply, graph, runId, name);
    const changes = { messages: [{ runId, event }] };
    const { transactionId } = await commit(transaction, { created: [changes], identify: true });
    const news = runtime.news();
    news.addChanges(changes);
    void services.transactions.watch(transactionId!, news);
    return { runId, changed: true, outcome: 'queued' };
  }
  if (runtime.clock.isDoubtful) await runtime.clock.read(runtime.calls);
  const { replies, messaged } = await advanceLocked(runtime, runtime.calls, [runId], { lock: 'wait', event });
  await deliver(runtime, messaged);
  return resultOf(replies.get(runId) ?? 'already-finished', graph, runId, name);
}

async function readRun(session: Session, runId: string, name: string): Promise<Run> {
  const [found] = await readRuns(session, [runId]);
  if (found) return found.run;
  if ((await readStatus(session, [runId])).length === 0) throw new RunNotFoundError(runId);
  throw new SignalRefusedError(
    `Run ${runId} is a plain job, so it has no wait for "${name}". Signals go to workflows.`,
  );
}

function resultOf(reply: Reply, graph: Graph, runId: string, name: string): SignalResult {
  if (reply === 'applied') return { runId, changed: true, outcome: 'accepted' };
  if (reply === 'duplicate') return { runId, changed: false, outcome: 'duplicate' };
  const names = new Set(graph.nodes.flatMap((node) => (node.type === 'wait' ? [`"${node.signal}"`] : [])));
  const reasons: Partial<Record<Reply, string>> = {
    'unknown-signal': `workflow "${graph.name}" waits for ${names.size === 0 ? 'no signal' : [...names].join(', ')}`,
    'already-finished': 'the run has finished',
    'already-ending': 'the run has failed or been cancelled',
    'no-wait-left':
      'every wait of that name has its signal already, or was skipped. Give repeats an id to drop them',
  };
  throw new SignalRefusedError(`Run ${runId} refused the signal "${name}": ${reasons[reply]}.`);
}
