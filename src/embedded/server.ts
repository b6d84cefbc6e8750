import { Backend, type BackendOptions } from './backend.js';
import { ABORT, endsIdle, query, refusal, typeOf } from './protocol.js';
import { Subscriptions, type Subscriber } from './subscriptions.js';
import { Turns } from './turns.js';

const OBJECT_IN_USE = '55006';

const DEADLOCK_REFUSAL = refusal(
  OBJECT_IN_USE,
  'The embedded database runs one transaction at a time, and another connection has one open and idle. ' +
    "Inside a transaction, send every query through that transaction's own manager or client, " +
    'and pass it to Cyclone as `tx`. For concurrent transactions, use a PostgreSQL server.',
);

export interface ServerOptions extends BackendOptions {
  deadlockTimeout: number;
}

export interface Peer extends Subscriber {
  /** Waits for its turn without limit. */
  readonly patient: boolean;
  readonly destroyed: boolean;
}

/** Shares one backend among connections, as a transaction-mode pooler would. It runs while anything retains it. */
export class Server {
  private backend?: Promise<Backend>;
  private closed: Promise<unknown> = Promise.resolve();
  private retainers = 0;
  private readonly turns: Turns;
  private readonly subscriptions = new Subscriptions();

  constructor(private readonly options: ServerOptions) {
    this.turns = new Turns(options.deadlockTimeout);
  }

  retain(): () => Promise<void> {
    this.retainers += 1;
    let released: Promise<void> | undefined;
    return () => (released ??= this.release());
  }

  /** Starts the backend unless it runs. After a failure, the next call tries again. */
  start(): Promise<Backend> {
    if (this.backend) return this.backend;
    const backend = this.closed.then(() => Backend.open(this.options));
    backend.catch(() => {
      if (this.backend === backend) this.backend = undefined;
    });
    return (this.backend = backend);
  }

  /** Runs a request in the peer's turn, which lasts until the backend is outside a transaction again. */
  async exchange(peer: Peer, request: Buffer[]): Promise<Buffer> {
    const backend = await this.start();
    if (peer.destroyed || !(await this.turns.take(peer, peer.patient))) return DEADLOCK_REFUSAL;

    const reply = await backend.execute(Buffer.concat(request));
    this.turns.noteActivity();
    this.subscriptions.record(peer, request, reply);
    const answer: Buffer[] = [];
    for (const message of reply) {
      if (typeOf(message) === 'A') this.subscriptions.deliver(message);
      else answer.push(message);
    }
    if (endsIdle(reply)) {
      const repair = this.subscriptions.takeRepair();
      if (repair) await backend.execute(query(repair));
      this.turns.leave(peer);
    }
    return Buffer.concat(answer);
  }

  /** Rolls back whatever the peer left open. */
  async disconnect(peer: Peer): Promise<void> {
    this.subscriptions.forget(peer);
    try {
      if (this.turns.holds(peer)) await (await this.start()).execute(ABORT);
    } finally {
      this.turns.leave(peer);
    }
  }

  async dump(): Promise<Blob> {
    const release = this.retain();
    const owner = {};
    try {
      const backend = await this.start();
      await this.turns.take(owner, true);
      return await backend.dump();
    } finally {
      this.turns.leave(owner);
      await release();
    }
  }

  private async release(): Promise<void> {
    this.retainers -= 1;
    // A backend in memory is its data. It holds no handle, and is collected with the value that refers to it.
    if (this.retainers > 0 || this.options.directory === undefined || !this.backend) return;
    const closing = this.backend.then(
      (backend) => backend.close(),
      () => {}, // A failed start was reported to whoever connected, and left nothing open.
    );
    this.backend = undefined;
    this.closed = Promise.allSettled([closing]);
    await closing;
  }
}
