import { Duplex } from 'node:stream';
import { setImmediate as nextTurnOfEventLoop } from 'node:timers/promises';
import { applicationName, endsRequest, split, typeOf, WELCOME } from './protocol.js';
import type { Peer, Server } from './server.js';

type Done = (error?: Error | null) => void;

/** Stands in for the socket of one `pg` client, which writes whole messages, the start-up message first. */
export class Connection extends Duplex implements Peer {
  patient = false;
  private greeted = false;
  private request: Buffer[] = [];
  private release?: () => Promise<void>;
  /** An open socket keeps its process alive, and so does this. */
  private keepAlive?: NodeJS.Timeout;

  constructor(private readonly server: Server) {
    super();
  }

  connect(): this {
    this.release = this.server.retain();
    this.keepAlive = setInterval(() => {}, 2 ** 30);
    process.nextTick(() => this.emit('connect'));
    return this;
  }

  ref(): void {
    this.keepAlive?.ref();
  }

  unref(): void {
    this.keepAlive?.unref();
  }

  setNoDelay(): void {}

  setKeepAlive(): void {}

  override _read(): void {}

  override _write(bytes: Buffer, _encoding: BufferEncoding, done: Done): void {
    (this.greeted ? this.receive(bytes) : this.greet(bytes)).then(() => done(), done);
  }

  override _final(done: Done): void {
    done();
    this.destroy();
  }

  override _destroy(error: Error | null, done: Done): void {
    clearInterval(this.keepAlive);
    this.server
      .disconnect(this)
      .finally(this.release)
      .then(
        () => done(error),
        (failure: Error) => done(error ?? failure),
      );
  }

  /** Connecting takes no turn, so it works during another connection's transaction. */
  private async greet(startup: Buffer): Promise<void> {
    this.greeted = true;
    this.patient = applicationName(startup).startsWith('cyclone');
    await this.server.start();
    this.push(WELCOME);
  }

  private async receive(bytes: Buffer): Promise<void> {
    for (const message of split(bytes)) {
      if (typeOf(message) === 'X') return void this.destroy();
      this.request.push(message);
      if (!endsRequest(message)) continue;
      // The backend answers at once. Without this, a loop of queries would starve timers and sockets.
      await nextTurnOfEventLoop();
      if (this.destroyed) return;
      this.push(await this.server.exchange(this, this.request.splice(0)));
    }
  }
}
