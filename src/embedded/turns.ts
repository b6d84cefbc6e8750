import { MAX_TIMER } from '../../lib/values/duration.js';

const STALL_WARNING =
  'Cyclone is waiting for a transaction that is open and idle on the embedded database, which runs one ' +
  'transaction at a time. If that transaction is itself awaiting a call to Cyclone, it will never end: ' +
  'pass it to the call as `tx`.';

interface Waiter {
  owner: object;
  patient: boolean;
  settle: (granted: boolean) => void;
  timer?: NodeJS.Timeout;
}

/**
 * Lends the one backend to one owner at a time, first come, first served.
 *
 * Code that awaits a second connection inside a transaction would wait for itself. All that shows of it here is
 * a holder that does nothing while another waits, so an impatient waiter is refused after `patience` ms of that.
 */
export class Turns {
  private holder?: object;
  private lastActivity = 0;
  private warned = false;
  private readonly waiters = new Set<Waiter>();

  constructor(private readonly patience: number) {}

  holds(owner: object): boolean {
    return this.holder === owner;
  }

  /** Resolves to false if the owner was refused, or left while waiting. */
  async take(owner: object, patient: boolean): Promise<boolean> {
    this.holder ??= owner;
    if (this.holds(owner)) return true;
    return new Promise((settle) => {
      const waiter = { owner, patient, settle };
      this.waiters.add(waiter);
      this.watch(waiter, this.patience);
    });
  }

  /** The holder is making progress. */
  noteActivity(): void {
    this.lastActivity = performance.now();
  }

  /** Gives up the owner's turn, or its place in the line. */
  leave(owner: object): void {
    for (const waiter of this.waiters) if (waiter.owner === owner) this.dismiss(waiter, false);
    if (!this.holds(owner)) return;
    const [next] = this.waiters;
    this.holder = next?.owner;
    this.noteActivity();
    if (next) this.dismiss(next, true);
  }

  private watch(waiter: Waiter, delay: number): void {
    waiter.timer = setTimeout(
      () => {
        const remaining = this.lastActivity + this.patience - performance.now();
        if (remaining > 0) this.watch(waiter, remaining);
        else if (waiter.patient) this.warnOnce();
        else this.dismiss(waiter, false);
      },
      Math.min(delay, MAX_TIMER),
    );
  }

  private dismiss(waiter: Waiter, granted: boolean): void {
    clearTimeout(waiter.timer);
    this.waiters.delete(waiter);
    waiter.settle(granted);
  }

  private warnOnce(): void {
    if (!this.warned) process.emitWarning(STALL_WARNING, { code: 'CYCLONE_EMBEDDED_STALL' });
    this.warned = true;
  }
}
