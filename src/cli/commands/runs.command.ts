import type { Command } from 'commander';
import type { StepsOptions } from '../../../lib/client/queries/list-steps.js';
import { STEP_STATES } from '../../../lib/run/run.js';
import { InvalidArgumentError } from '../../../lib/values/errors.js';
import { withEngine } from '../connect.js';
import type { Action, ControlOptions } from '../control-runs.js';
import { answer, note } from '../output.js';
import { choices, integer } from '../parsers.js';
import { addFilterOptions, filterOf, type FilterOptions } from '../run-filter.js';

const pageSize = integer(1, 1000);

export function addRuns(program: Command): void {
  const runs = program.command('runs').description('find, inspect and control jobs and workflow runs');
  addFilterOptions(runs.command('list', { isDefault: true }).description('list runs, newest first'))
    .option('--limit <number>', 'runs on a page', pageSize, 20)
    .option('--before <id>', 'the last id of the page before')
    .action(list);
  runs
    .command('show <id>')
    .description('each node of a run, why it waits, and its errors')
    .option('--payloads', 'add inputs and outputs')
    .action(show);
  runs
    .command('steps <id>')
    .description("list a run's steps, with the items of its fan-outs")
    .option('--node <id>', 'only this node')
    .option('--state <states>', 'only these states, such as discarded', choices(STEP_STATES))
    .option('--limit <number>', 'steps on a page', pageSize, 20)
    .option('--after <step-id>', 'the last step of the page before')
    .option('--payloads', 'add inputs and outputs')
    .action(listSteps);
  addControl(runs, 'retry', 'resume failed runs from their failed steps');
  addControl(runs, 'runNow', 'end backoffs, so that failed steps try again now', 'run-now').option(
    '--include-delayed',
    'also start work that was put off on purpose (the default with ids)',
  );
  addControl(runs, 'cancel', 'stop runs and their children')
    .option('--reason <text>', 'shown with the run')
    .option('--no-compensate', 'leave completed steps as they are');
  addControl(runs, 'pause', 'let running steps finish, and start no more');
  addControl(runs, 'resume', 'go on with paused runs');
  runs
    .command('signal <id> <name>')
    .description('send a signal to a workflow run')
    .argument('[payload]', 'JSON, or - for standard input')
    .option('--file <path>', 'read the payload from a JSON file')
    .option('--signal-id <id>', 'a second signal with this name and id is dropped')
    .action(signal);
}

function addControl(runs: Command, action: Action, description: string, name: string = action): Command {
  return addFilterOptions(runs.command(`${name} [ids...]`).description(description))
    .option('--all', 'every run that it applies to')
    .option('--dry-run', 'count what matches, and change nothing')
    .option('-y, --yes', 'do not ask')
    .action(async (ids: string[], options: ControlOptions, command: Command) => {
      const { controlRuns } = await import('../control-runs.js');
      await controlRuns(action, ids, options, command);
    });
}

async function list(
  options: FilterOptions & { limit: number; before?: string },
  command: Command,
): Promise<void> {
  const { limit, before } = options;
  const page = await withEngine(command, ({ client }) =>
    client.runs.list({ ...filterOf(options), limit, before }),
  );
  const { runTable } = await import('../run-view.js');
  answer(command, page, () => runTable(page));
  if (page.length === limit) note(`For the next page, add --before ${page.at(-1)!.id}`);
}

async function show(id: string, { payloads }: { payloads?: boolean }, command: Command): Promise<void> {
  const run = await withEngine(command, ({ client }) => client.run(id).describe({ payloads }));
  const { runView } = await import('../run-view.js');
  answer(command, run, () => runView(run));
}

async function listSteps(id: string, options: StepsOptions, command: Command): Promise<void> {
  const page = await withEngine(command, ({ client }) =>
    client.run(id).steps({ payloads: false, ...options }),
  );
  const { stepDetails, stepTable } = await import('../run-view.js');
  answer(command, page, () => [...stepTable(page), ...stepDetails(page)]);
  if (page.length === options.limit) note(`For the next page, add --after ${page.at(-1)!.stepId}`);
}

async function signal(
  id: string,
  name: string,
  payload: string | undefined,
  { file, signalId }: { file?: string; signalId?: string },
  command: Command,
): Promise<void> {
  const { readInputs } = await import('../input.js');
  const [input, extra] = await readInputs(payload, { file, whole: true });
  if (extra) throw new InvalidArgumentError(`${extra.place}, is a second value, and a signal takes one.`);
  const result = await withEngine(command, ({ client }) =>
    client.run(id).signal(name, input!.value, { id: signalId }),
  );
  answer(command, result, () => [
    result.changed
      ? `Sent "${name}" to run ${id}.`
      : `Nothing changed: run ${id} has had this signal already.`,
  ]);
}
