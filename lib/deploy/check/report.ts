/** A danger loses or strands work. A warning needs a look. */
export type Severity = 'danger' | 'warning' | 'info';

export type FindingCode =
  | 'unserved-kind'
  | 'unserved-queue'
  | 'unserved-retry'
  | 'retired-kind'
  | 'invalid-input'
  | 'lost-field'
  | 'pin-change'
  | 'orphaned-schedule'
  | 'pending-migration'
  | 'schema-too-new'
  | 'missing-feature'
  | 'safe-to-delete';

export interface Finding {
  readonly severity: Severity;
  readonly code: FindingCode;
  /** The kind, workflow, schedule, migration or schema that it is about. */
  readonly subject: string;
  /** It names fields, but never their values. */
  readonly message: string;
  /** How many steps, runs or inputs it touches. */
  readonly count?: number;
  /** A few of their runs. */
  readonly sampleIds?: readonly string[];
  readonly fields?: readonly string[];
}

export interface CheckReport {
  /** False if any finding is a danger. */
  readonly ok: boolean;
  /** Dangers first. */
  readonly findings: readonly Finding[];
  /** How many inputs were tried against this build's schemas. */
  readonly inputsChecked: number;
}

export interface CheckOptions {
  /** Kinds that another service serves. A `*` at the end stands for any text: `'billing.*'`. */
  readonly servedElsewhere?: readonly string[];
  /** By kind, stored fields that this build ignores on purpose: `{ 'import@v1': ['legacy', 'rows[].note'] }`. */
  readonly droppedFields?: Readonly<Record<string, readonly string[]>>;
}

export const SAMPLES = 5;

const ORDER: readonly Severity[] = ['danger', 'warning', 'info'];

export function reportOf(findings: readonly Finding[], inputsChecked = 0): CheckReport {
  return {
    ok: findings.every(({ severity }) => severity !== 'danger'),
    findings: findings.toSorted((a, b) => ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity)),
    inputsChecked,
  };
}
