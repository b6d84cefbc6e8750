import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Registry } from '../../registry/registry.js';
import { InvalidArgumentError } from '../../values/errors.js';
import { jsonSchemaOf, type JsonSchema } from '../json-schema.js';

const FORMAT = 1;

/** Absent where there is no schema, and null where its library exports no JSON Schema for it. */
export type ContractSchema = JsonSchema | null | undefined;

export interface KindContract {
  readonly aliasOf?: string;
  /** The kind whose `upgradeFrom` serves it. Its input is then whatever that function takes. */
  readonly upgradedTo?: string;
  readonly input?: ContractSchema;
  readonly output?: ContractSchema;
}

export interface WorkflowContract {
  readonly defVersion: string;
  readonly kinds: readonly string[];
  readonly input?: ContractSchema;
}

/** What a build promises to work that is already stored. */
export interface Contract {
  readonly format: typeof FORMAT;
  readonly kinds: Readonly<Record<string, KindContract>>;
  readonly workflows: Readonly<Record<string, WorkflowContract>>;
}

export function contractOf(registry: Registry): Contract {
  const kinds = [...registry.served.values()].map(
    ({ kind, handler, settings, upgrade }): [string, KindContract] => {
      const own = handler.declaration.kind;
      const output = exported(settings.output, 'output');
      if (upgrade) return [kind, { upgradedTo: own, output }];
      return [
        kind,
        { aliasOf: own === kind ? undefined : own, input: exported(settings.input, 'input'), output },
      ];
    },
  );
  const workflows = registry.compileAll().map(({ graph, declaration }): [string, WorkflowContract] => [
    graph.name,
    {
      defVersion: graph.defVersion,
      kinds: graph.kinds,
      input: exported(declaration.options.input, 'input'),
    },
  ]);
  return { format: FORMAT, kinds: sorted(kinds), workflows: sorted(workflows) };
}

/** The same text for the same build, so that the file changes only when the contract does. */
export function formatContract(contract: Contract): string {
  return `${JSON.stringify(contract, null, 2)}\n`;
}

export function parseContract(text: string, label: string): Contract {
  const isTable = (value: unknown): boolean =>
    typeof value === 'object' &&
    value !== null &&
    Object.values(value).every((entry) => typeof entry === 'object' && entry !== null);
  let cause: unknown;
  try {
    const contract = JSON.parse(text) as Contract;
    if (contract.format === FORMAT && isTable(contract.kinds) && isTable(contract.workflows)) return contract;
  } catch (error) {
    cause = error;
  }
  throw new InvalidArgumentError(
    `${label} is not a contract of format ${FORMAT}. Restore it from version control.`,
    { cause },
  );
}

function exported(schema: StandardSchemaV1 | undefined, side: 'input' | 'output'): ContractSchema {
  return schema && (jsonSchemaOf(schema, side) ?? null);
}

function sorted<T>(entries: readonly [string, T][]): Record<string, T> {
  return Object.fromEntries(entries.toSorted(([a], [b]) => (a < b ? -1 : 1)));
}
