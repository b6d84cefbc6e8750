import type { Expression, ForEachNode } from '../graph/definition.js';
import { InvalidArgumentError, LimitExceededError, PayloadError } from '../values/errors.js';
import { LIMITS } from '../values/limits.js';
import { encode, NOTHING, type Json } from '../values/payload.js';
import type { Draft } from './draft.js';
import { bindShared, evaluate, tooLarge, valueOf, withinLimit } from './evaluate.js';
import type { EndedEvent } from './events.js';
import { Mark, type Failure, type FanOut } from './run.js';
import { restartWork, startWork } from './work.js';

/** The most items of one fan-out that have a row at a time. */
export const WINDOW = 5000;
/** One advance stops making rows past this much input; each item that ends makes room for more. */
const WINDOW_BYTES = 8 * 2 ** 20;
const CHUNK_ITEMS = 250;
/** The chunk that holds the item's input expression, with the shared context filled in. */
const TEMPLATE_CHUNK = -1;

export function startFanOut(draft: Draft, index: number): void {
  const started = draft.progress.fanOuts?.[index];
  if (started) {
    Object.assign(started, { failed: 0, firstFailure: undefined, redoFrom: 0 });
  } else {
    const total = storeItems(draft, index);
    (draft.progress.fanOuts ??= {})[index] = { total, next: 0, open: 0, completed: 0, failed: 0 };
  }
  draft.setMark(index, Mark.active);
  continueFanOut(draft, index);
}

export function onItemEnded(draft: Draft, event: EndedEvent): void {
  const fanOut = draft.progress.fanOuts![event.node]!;
  fanOut.open--;
  if (event.state === 'completed') {
    fanOut.completed++;
  } else {
    fanOut.failed++;
    fanOut.firstFailure ??= itemFailure(event.item, event.error);
  }
  draft.candidates.add(event.node);
}

/** Starts as many items as there is room for, and ends the node once none is open. */
export function continueFanOut(draft: Draft, index: number): void {
  const node = draft.node<ForEachNode>(index);
  const fanOut = draft.progress.fanOuts![index]!;
  const { ending } = draft.progress;
  if (!ending && draft.state !== 'paused' && !hasFailed(node, fanOut)) fillWindow(draft, index, fanOut);
  if (fanOut.open > 0) return;
  if (ending) draft.drop(index, Mark.cancelled, ending.failure.message);
  else if (hasFailed(node, fanOut)) draft.fail(index, fanOut.firstFailure!);
  else if (fanOut.next === fanOut.total && fanOut.redoFrom === undefined) {
    draft.complete(index, results(draft, index, fanOut));
  }
}

function hasFailed(node: ForEachNode, fanOut: FanOut): boolean {
  return fanOut.failed > 0 && node.onItemFailure === 'fail';
}

function storeItems(draft: Draft, index: number): number {
  const node = draft.node<ForEachNode>(index);
  // A list that is null comes from a failed or optional dependency: there is nothing to do.
  const items = valueOf(draft, node.items) ?? [];
  if (!Array.isArray(items)) {
    throw new InvalidArgumentError(`forEach "${node.id}" needs an array of items, but got ${typeof items}.`);
  }
  if (items.length > LIMITS.forEachItems) {
    throw new LimitExceededError(
      `forEach "${node.id}" got ${items.length} items; the limit is ${LIMITS.forEachItems}. Make each item a batch.`,
    );
  }
  const template = JSON.stringify(bindShared(draft, node.input));
  const { chunks } = draft.changes;
  chunks.push({ runId: draft.run.id, node: index, index: TEMPLATE_CHUNK, content: template });
  for (let start = 0; start < items.length; start += CHUNK_ITEMS) {
    const content = encode(items.slice(start, start + CHUNK_ITEMS), 'items', Infinity);
    chunks.push({ runId: draft.run.id, node: index, index: start / CHUNK_ITEMS, content });
  }
  return items.length;
}

function fillWindow(draft: Draft, index: number, fanOut: FanOut): void {
  const limit = Math.min(draft.node<ForEachNode>(index).concurrency ?? WINDOW, WINDOW);
  const inputs = new ItemInputs(draft, index);
  // A child brings its first steps along, which may be a whole window of its own.
  const { steps, runs } = draft.changes;
  const mostRows = steps.length + runs.length + WINDOW;
  const hasRoom = (): boolean =>
    fanOut.open < limit && inputs.bytes < WINDOW_BYTES && steps.length + runs.length < mostRows;

  while (fanOut.redoFrom !== undefined && hasRoom()) {
    const page = draft.fact({ type: 'ended', node: index, completed: false, from: fanOut.redoFrom });
    if (page.length === 0) fanOut.redoFrom = undefined;
    inputs.askFor(page.slice(0, limit - fanOut.open).map(({ item }) => item));
    for (const { item, childRunId } of page) {
      if (!hasRoom()) return;
      restartWork(draft, index, item, inputs.of(item), childRunId);
      fanOut.redoFrom = item + 1;
      fanOut.open++;
    }
  }
  if (fanOut.redoFrom !== undefined) return;

  const count = Math.min(limit - fanOut.open, fanOut.total - fanOut.next);
  inputs.askFor(Array.from({ length: count }, (_, offset) => fanOut.next + offset));
  while (fanOut.next < fanOut.total && hasRoom()) {
    let input: Json;
    try {
      input = inputs.of(fanOut.next);
    } catch (error) {
      // The node fails on this item's input, but only once the items under way have ended.
      if (error instanceof PayloadError && fanOut.open > 0) return;
      throw error;
    }
    startWork(draft, index, fanOut.next, input);
    fanOut.next++;
    fanOut.open++;
  }
}

/** Builds items' inputs from a fan-out's chunks: those stored, and those that this advance is about to store. */
class ItemInputs {
  bytes = 0;
  readonly #fresh = new Map<number, string>();
  #template?: Expression;
  #chunk?: { readonly index: number; readonly items: unknown[] };

  constructor(
    private readonly draft: Draft,
    private readonly node: number,
  ) {
    for (const chunk of draft.changes.chunks) {
      if (chunk.runId === draft.run.id && chunk.node === node) this.#fresh.set(chunk.index, chunk.content);
    }
  }

  askFor(items: readonly number[]): void {
    if (items.length === 0 || this.#fresh.size > 0) return;
    for (const index of new Set([TEMPLATE_CHUNK, ...items.map(chunkOf)])) {
      this.draft.lacks({ type: 'chunk', node: this.node, index });
    }
  }

  of(item: number): Json {
    const index = chunkOf(item);
    this.#template ??= JSON.parse(this.#content(TEMPLATE_CHUNK)) as Expression;
    if (this.#chunk?.index !== index) {
      this.#chunk = { index, items: this.draft.decoded(this.#content(index)) as unknown[] };
    }
    const value = encode(this.#chunk.items[item % CHUNK_ITEMS], 'item', Infinity);
    const input = evaluate(this.draft, this.#template, value);
    this.bytes += input.length;
    return input;
  }

  #content(index: number): string {
    return this.#fresh.get(index) ?? this.draft.fact({ type: 'chunk', node: this.node, index });
  }
}

function chunkOf(item: number): number {
  return Math.floor(item / CHUNK_ITEMS);
}

function results(draft: Draft, index: number, fanOut: FanOut): Json {
  if (!draft.graph.consumed[index]) return NOTHING;
  if (fanOut.total === 0) return '[]';
  const outputs = draft.fact({ type: 'results', node: index });
  if (outputs === null) throw tooLarge(draft);
  return withinLimit(draft, outputs);
}

function itemFailure(item: number, error: EndedEvent['error']): Failure {
  if (!error) return { name: 'Error', message: `Item ${item} was cancelled.` };
  return { name: error.name, code: error.code, message: `Item ${item} failed: ${error.message}` };
}
