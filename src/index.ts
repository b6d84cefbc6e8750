export { Step, type StepDecorator, type StepHandler } from './decorators/step.decorator.js';
export { Workflow } from './decorators/workflow.decorator.js';
export { CycloneEvents } from './events/cyclone-events.js';
export type {
  ContextPropagation,
  CycloneAsyncOptions,
  CycloneOptions,
  CycloneOptionsFactory,
} from './module/cyclone-options.js';
export { CycloneModule } from './module/cyclone.module.js';
export { STEP_CONTEXT } from './module/tokens.js';

export type { Compensation } from '../lib/graph/node-options.js';
export { fromAll, join, oneOf, type NodeRef, type Ref } from '../lib/graph/reference.js';
export type { StepContext, StepLogger } from '../lib/graph/step-context.js';
export {
  defineStep,
  stepOf,
  type ConcurrencyOptions,
  type HandlerInputOf,
  type InputOf,
  type OutputOf,
  type RateLimitOptions,
  type RetryOptions,
  type ScheduleOptions,
  type StepDeclaration,
  type StepOptions,
  type StepTarget,
} from '../lib/graph/step.js';
export {
  defineWorkflow,
  type WorkflowBuilder,
  type WorkflowDeclaration,
  type WorkflowInput,
  type WorkflowOptions,
  type WorkflowResult,
  type WorkflowTarget,
} from '../lib/graph/workflow.js';

export { CycloneClient } from '../lib/client/cyclone-client.js';
export type { CallOptions } from '../lib/client/call-options.js';
export type { CancelOptions, ControlResult } from '../lib/client/actions/control.js';
export type { RunNowOptions } from '../lib/client/actions/run-now.js';
export type { FindOptions } from '../lib/client/queries/find.js';
export type { KeyOption, KeyOptions } from '../lib/client/key-options.js';
export type { QueueInfo, QueueResult, Queues } from '../lib/client/operations/queues.js';
export type { BulkFilter, BulkOptions, BulkOutcome, BulkResult } from '../lib/client/actions/bulk-control.js';
export type { DescribeOptions } from '../lib/client/queries/describe.js';
export type * from '../lib/client/queries/description.js';
export type { StepsOptions } from '../lib/client/queries/list-steps.js';
export type { PurgeOptions, PurgeResult } from '../lib/client/actions/purge.js';
export type { RunFilter } from '../lib/client/queries/run-filter.js';
export type { CountOptions, ListFilter, Runs } from '../lib/client/runs.js';
export type { WatchOptions } from '../lib/client/waiting/watch.js';
export type { Health, PartStatus } from '../lib/client/operations/health.js';
export type { RunHandle } from '../lib/client/run-handle.js';
export type { WaitOptions } from '../lib/client/waiting/run-waiters.js';
export type { ScheduleInfo, SkippedSlots } from '../lib/client/operations/schedule-info.js';
export type { Schedules } from '../lib/client/operations/schedules.js';
export type { SignalOptions, SignalResult } from '../lib/client/actions/signal.js';
export type { Stats, ThroughputOptions, ThroughputPoint } from '../lib/client/operations/stats.js';
export type { CheckOptions, CheckReport, Finding, FindingCode } from '../lib/deploy/check/report.js';
export type { KindCounts } from '../lib/store/fleet/kind-usage.js';
export type { KindInfo, Kinds, RestoreResult, RetireResult } from '../lib/deploy/kinds.js';
export type { WorkerInfo, Workers } from '../lib/deploy/workers.js';
export type { FinalRunState, RunState, StepState } from '../lib/run/run.js';
export type { LifecycleEvent, RunEndEvent, StepEvent } from '../lib/events.js';
export type { Propagator, RetentionOptions, WorkerOptions } from '../lib/options.js';

export type { Duration } from '../lib/values/duration.js';
export * from '../lib/values/errors.js';
export type { Stored } from '../lib/values/payload.js';
export { RetryAfterError } from '../lib/values/retry-after.error.js';
export type { StoredError } from '../lib/values/stored-error.js';

export type * from './signature-types.js';
