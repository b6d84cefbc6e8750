// The types that public signatures are built from. An app seldom imports one, but its own declaration files may
// have to name any of them.
export type { TransactionOption } from '../lib/client/call-options.js';
export type { Arguments as CallArguments } from '../lib/client/cyclone-client.js';
export type { TargetInput as ScheduleInput } from '../lib/client/operations/schedules.js';
export type { Severity as FindingSeverity } from '../lib/deploy/check/report.js';
export type {
  Gives,
  ItemOf,
  NeedsNoInput,
  OrNull,
  Takes,
  Target as NodeTarget,
  ValueOf,
  WorkflowClass,
} from '../lib/graph/builder.js';
export type {
  Assembled as AssembledInput,
  ChildNodeOptions,
  CompensationOptions,
  Compensator,
  ForEachOptions,
  Input as NodeInput,
  NodeOptions,
  OnDepFailure,
  OnFailure,
  Source as InputSource,
  StepNodeOptions,
  Undoes,
  Wait,
  WaitOptions as WaitForOptions,
} from '../lib/graph/node-options.js';
export type {
  AnyRef,
  Field as RefField,
  RefAfterFailureTo,
  RefTo,
  Values as RefValues,
  ValuesAfterFailure as RefValuesAfterFailure,
} from '../lib/graph/reference.js';
export type { Schedules as DeclaredSchedules } from '../lib/graph/schedule-options.js';
export type { Directive } from '../lib/graph/step-context.js';
export type { AttemptOptions, RoutingOptions } from '../lib/graph/step-options.js';
export type {
  Declared as DeclarationOf,
  Handler as AnyHandler,
  HandlerOutputOf,
  MethodsOf,
  StepClass,
  TypesOf as StepTypesOf,
  UntypedSchema,
  WithoutDirective,
} from '../lib/graph/step.js';
export type {
  Define as WorkflowDefiner,
  WithSchema as WorkflowOptionsWithSchema,
} from '../lib/graph/workflow.js';
export type { EngineLogger, EngineOptions } from '../lib/options.js';
export type { Reply as RunReply } from '../lib/run/events.js';
export type { Failure as RunFailure, FINAL_RUN_STATES, RUN_STATES, STEP_STATES } from '../lib/run/run.js';
export type {
  Missed as MissedPolicy,
  Overlap as OverlapPolicy,
  Skip as ScheduleSkip,
} from '../lib/schedules/schedule.js';
export type { EMBEDDED, EmbeddedDatabase } from '../lib/store/connection/embedded-database.js';
export type { KeyType } from '../lib/store/admission/keys.js';
export type { OutcomeCounts } from '../lib/store/queries/throughput.js';
export type { UnservedWork } from '../lib/store/queries/unserved-work.js';
export type { Transaction } from '../lib/store/connection/user-transaction.js';
export type { IsMethod } from '../lib/values/payload.js';
export type {
  Literal as AnyLiteral,
  WithSchemas as StepOptionsWithSchemas,
} from './decorators/step.decorator.js';
export type { FeatureWorkflow } from './module/explorer.js';
