import type { Severity } from '../check/report.js';
import type { Contract, ContractSchema, KindContract, WorkflowContract } from './contract.js';
import { satisfies, schemaChanges } from './schema-changes.js';

export interface ContractChange {
  readonly severity: Severity;
  /** A kind or a workflow. */
  readonly subject: string;
  readonly message: string;
}

type Change = Omit<ContractChange, 'subject'>;

/** What a build changes for work that was stored under a contract. A danger needs a new version. */
export function compareContracts(before: Contract, after: Contract): ContractChange[] {
  return [
    ...compare(before.kinds, after.kinds, kindChanges),
    ...compare(before.workflows, after.workflows, workflowChanges),
  ];
}

function compare<T>(
  before: Readonly<Record<string, T>>,
  after: Readonly<Record<string, T>>,
  changesOf: (before: T, after: T | undefined) => Change[],
): ContractChange[] {
  return Object.keys({ ...before, ...after }).flatMap((subject) => {
    const changes: Change[] = Object.hasOwn(before, subject)
      ? changesOf(before[subject]!, Object.hasOwn(after, subject) ? after[subject] : undefined)
      : [{ severity: 'info', message: 'It is new.' }];
    return changes.map((change) => ({ subject, ...change }));
  });
}

function kindChanges(before: KindContract, after: KindContract | undefined): Change[] {
  if (!after) {
    const message =
      'It is no longer served. Name it in aliases or upgradeFrom, or retire it in every database first.';
    return [{ severity: 'danger', message }];
  }
  const changes = outputChanges(before.output, after.output);
  if (after.upgradedTo !== undefined) {
    if (after.upgradedTo === before.upgradedTo) return changes;
    return [{ severity: 'info', message: `It is now upgraded to "${after.upgradedTo}".` }, ...changes];
  }
  return [...inputChanges(before.input, after.input, 'Give the step a new version.'), ...changes];
}

/** A run keeps its graph and its parsed input, so none of this can harm one. */
function workflowChanges(before: WorkflowContract, after: WorkflowContract | undefined): Change[] {
  if (!after)
    return [
      { severity: 'warning', message: 'The workflow is gone. Its runs will finish, and its schedules stop.' },
    ];
  const changes = inputChanges(before.input, after.input, 'Check its producers and schedules.').map(
    asWarning,
  );
  if (before.defVersion === after.defVersion) return changes;
  return [
    {
      severity: 'info',
      message: `Its fingerprint changes from ${before.defVersion} to ${after.defVersion}.`,
    },
    ...changes,
  ];
}

function inputChanges(before: ContractSchema, after: ContractSchema, remedy: string): Change[] {
  if (after === undefined) return [];
  if (before && after) {
    return schemaChanges(before, after).map(({ severity, message }) => ({
      severity,
      message: `Input: ${message}.${severity === 'danger' ? ` ${remedy}` : ''}`,
    }));
  }
  const why = after === null ? 'its library exports no JSON Schema' : 'it had no JSON Schema before';
  return [
    {
      severity: 'warning',
      message: `Its input cannot be compared, since ${why}. Rely on \`cyclone check\`.`,
    },
  ];
}

/** The next node of an old run reads a new output as though it had the old shape. */
function outputChanges(before: ContractSchema, after: ContractSchema): Change[] {
  if (!before || !after || satisfies(after, before)) return [];
  return [
    {
      severity: 'warning',
      message: 'Its output no longer fits the old shape, which the next nodes of old runs expect.',
    },
  ];
}

function asWarning({ message }: Change): Change {
  return { severity: 'warning', message };
}
