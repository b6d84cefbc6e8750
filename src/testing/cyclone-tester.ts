import type { CallOptions } from '../../lib/client/call-options.js';
import type { RunHandle } from '../../lib/client/run-handle.js';
import type { Engine } from '../../lib/engine.js';
import {
  nameOfKind,
  resolveStep,
  type HandlerInputOf,
  type HandlerOutputOf,
  type InputOf,
  type OutputOf,
  type StepDeclaration,
  type StepTarget,
} from '../../lib/graph/step.js';
import { isWorkflowTarget, resolveWorkflow, type WorkflowTarget } from '../../lib/graph/workflow.js';
import type { Handler, ServedKind } from '../../lib/registry/handler.js';
import { kindOfStep } from '../../lib/registry/registry.js';
import type { RunState } from '../../lib/run/run.js';
import { toPayload } from '../../lib/store/sql.js';
import { readRootRuns } from '../../lib/store/test-kit.js';
import { toMilliseconds, type Duration } from '../../lib/values/duration.js';
import { InvalidArgumentError } from '../../lib/values/errors.js';
import { decode } from '../../lib/values/payload.js';
import { Permits } from '../database/permits.js';
import type { StepHandler } from '../decorators/step.decorator.js';
import type { StepStub } from './interceptions.js';
import { runAlone, type ContextOverrides } from './run-alone.js';
import type { TestOverride } from './test-override.js';

/** A job or a workflow run, as it was made. */
export interface EnqueuedRun {
  readonly id: string;
  /** A job's kind, or a workflow's name. */
  readonly name: string;
  readonly state: RunState;
  readonly input: unknown;
  readonly metadata: Record<string, unknown>;
}

export type StubInput<S> = S extends string ? any : HandlerInputOf<S>;

/**
 * Drives Cyclone in a test. Nothing runs until the test calls `runUntilIdle` or `advance`, or awaits a run's end.
 *
 * @example
 * const run = await cyclone.submit(Trial, user);
 * await app.get(CycloneTester).advance('14d');
 * expect(await run.finished()).toBe('completed');
 */
export class CycloneTester {
  private readonly injecting = new Permits(1);

  /** @internal */
  constructor(
    private readonly engine: Engine,
    private readonly transact: Handler['transact'],
    private readonly override: TestOverride,
  ) {}

  /** The schema that holds this test's tables and views. */
  get schema(): string {
    return this.engine.runtime.schema;
  }

  /** The time by Cyclone's clock. */
  now(): Date {
    return new Date(this.engine.runtime.clock.now());
  }

  /** Runs all that is due, and all that becomes due through it. Retries and sleeps stay in the future. */
  runUntilIdle(): Promise<void> {
    return this.override.driver.runUntilIdle();
  }

  /** Moves Cyclone's clock, running each retry, sleep, timeout, deadline and slot on the way at its own time. */
  async advance(duration: Duration): Promise<void> {
    await this.override.driver.advance(toMilliseconds(duration, 'The time to advance by'));
  }

  /**
   * Replaces a step's handler, or supplies one that this app lacks. The step's options still apply.
   *
   * @example
   * const charge = tester.stub(Charge, (order) => ({ reference: order.id }));
   */
  stub<S extends StepTarget>(
    step: S,
    handler: StepHandler<StubInput<S>, HandlerOutputOf<S>>,
  ): StepStub<StubInput<S>> {
    const { registry } = this.engine;
    const resolved = resolveStep(step);
    const kind = kindOfStep(resolved);
    if (!registry.served.has(kind)) {
      const declaration = declarationOf(
        typeof resolved === 'string' ? (registry.declared.get(kind) ?? kind) : resolved,
      );
      const invoke = (): never => {
        throw noHandler(kind);
      };
      registry.addHandler(
        this.override.wrap({ declaration, source: 'a stub', invoke, transact: this.transact }),
      );
    }
    const ownKind = this.served(step).handler.declaration.kind;
    return this.override.interceptions.stub(ownKind, handler as Handler['invoke']) as StepStub<StubInput<S>>;
  }

  /** The jobs and workflow runs made so far, oldest first, finished or not. Child runs are left out. */
  async enqueued(target?: StepTarget | WorkflowTarget): Promise<EnqueuedRun[]> {
    const name = target === undefined ? null : nameOf(target);
    const rows = await readRootRuns(this.engine.runtime.calls, name);
    return rows.map((row) => ({
      ...row,
      input: decode(toPayload(row.input)),
      metadata: decode(row.metadata ?? '{}') as EnqueuedRun['metadata'],
    }));
  }

  /**
   * Calls one handler once, with its schemas, enhancers, scope and transaction, and stores no step.
   * A `ctx.snooze` or `ctx.again` comes back as `{ type, delay, input }`.
   */
  async runStep<S extends StepTarget>(
    step: S,
    input: InputOf<S>,
    context: ContextOverrides = {},
  ): Promise<OutputOf<S>> {
    return (await runAlone(this.served(step), input, context)) as OutputOf<S>;
  }

  /**
   * Enqueues a payload unchecked, as an older build would have left it.
   *
   * @example
   * const job = await tester.inject('fetch@v1', { href: 'https://example.com' });
   */
  inject(step: StepTarget, payload: unknown, options?: CallOptions): Promise<RunHandle> {
    const { client, registry } = this.engine;
    return this.injecting.use(async () => {
      const kind = kindOfStep(resolveStep(step));
      const served = registry.served.get(kind);
      if (served)
        registry.served.set(kind, { ...served, settings: { ...served.settings, input: undefined } });
      try {
        return await client.enqueue(declarationOf(kind), payload, options);
      } finally {
        if (served) registry.served.set(kind, served);
      }
    });
  }

  /**
   * Kills the worker when the step's handler next ends, before its outcome is recorded: the worst moment, since
   * its effects have happened. Recovery then runs it again, with any step that was running beside it.
   */
  crash(step: StepTarget, { times = 1 }: { times?: number } = {}): void {
    this.override.interceptions.planCrashes(this.served(step).handler.declaration.kind, times);
  }

  private served(step: StepTarget): ServedKind {
    const kind = kindOfStep(resolveStep(step));
    const served = this.engine.registry.served.get(kind);
    if (!served) throw noHandler(kind);
    return served;
  }
}

function declarationOf(step: StepDeclaration | string): StepDeclaration {
  return typeof step === 'string' ? { name: nameOfKind(step), kind: step, options: {} } : step;
}

function nameOf(target: StepTarget | WorkflowTarget): string {
  if (!isWorkflowTarget(target)) return kindOfStep(resolveStep(target));
  const workflow = resolveWorkflow(target);
  return typeof workflow === 'string' ? workflow : workflow.name;
}

function noHandler(kind: string): InvalidArgumentError {
  return new InvalidArgumentError(
    `This app has no handler for "${kind}". Add its provider to the test, or stub it.`,
  );
}
