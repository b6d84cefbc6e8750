import { filter, Observable, Subject } from 'rxjs';
import type { Engine } from '../../lib/engine.js';
import type { LifecycleEvent } from '../../lib/events.js';

/**
 * What happens to steps and runs in this process, as an observable. Events are not stored, so
 * work that must follow another piece of work belongs in a workflow.
 *
 * @example
 * constructor(events: CycloneEvents) {
 *   events.ofType('run.failed').subscribe((event) => alert(event.runId));
 * }
 */
export class CycloneEvents extends Observable<LifecycleEvent> {
  private readonly closed: Subject<never>;

  /** @internal */
  constructor(source: Engine['events']) {
    const closed = new Subject<never>();
    // Listening only while someone subscribes lets the engine skip making events.
    super((subscriber) => {
      subscriber.add(closed.subscribe(subscriber));
      return source.subscribe((event) => subscriber.next(event));
    });
    this.closed = closed;
  }

  /** The events of the given types. */
  ofType<Type extends LifecycleEvent['type']>(...types: Type[]): Observable<LifecycleEvent & { type: Type }> {
    return this.pipe(
      filter((event): event is LifecycleEvent & { type: Type } => types.includes(event.type as Type)),
    );
  }

  /** Completes every subscription. Nest calls it. */
  onApplicationShutdown(): void {
    this.closed.complete();
  }
}
