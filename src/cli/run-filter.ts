import type { Command } from 'commander';
import type { RunFilter } from '../../lib/client/queries/run-filter.js';
import { RUN_STATES, type RunState } from '../../lib/run/run.js';
import { choices, pastTime } from './parsers.js';

export interface FilterOptions {
  readonly name?: string;
  readonly state?: RunState[];
  readonly parent?: string;
  readonly since?: Date;
  readonly until?: Date;
}

export function addFilterOptions(command: Command): Command {
  return command
    .option('--name <name>', "a workflow's name, a kind, or a step's name for all its versions")
    .option('--state <states>', RUN_STATES.join(', '), choices(RUN_STATES))
    .option('--parent <id>', 'the children of this run')
    .option('--since <time>', 'made after a time, or after this long ago: 2027-01-31T09:00Z, 2h', pastTime)
    .option('--until <time>', 'made before a time, or before this long ago', pastTime);
}

export function filterOf({ name, state, parent, since, until }: FilterOptions): RunFilter {
  return { name, state, parentId: parent, createdAfter: since, createdBefore: until };
}
