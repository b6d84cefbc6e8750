import { Option, type Command } from 'commander';
import type { CallOptions } from '../../../lib/client/call-options.js';
import type { CycloneClient } from '../../../lib/client/cyclone-client.js';
import type { RunHandle } from '../../../lib/client/run-handle.js';
import { display } from '../../../lib/values/display.js';
import { InvalidArgumentError, NoOutputError, PayloadError } from '../../../lib/values/errors.js';
import { counted } from '../../../lib/values/wording.js';
import { withEngine } from '../connect.js';
import type { Input, InputOptions } from '../input.js';
import { answer, note } from '../output.js';
import { duration, integer, time } from '../parsers.js';
import { withProgress } from '../progress.js';

interface ProduceOptions extends InputOptions, Omit<CallOptions, 'metadata'> {
  readonly metadata?: string;
  /** True waits for ever; a number is milliseconds. */
  readonly wait?: true | number;
}

type Produce = (
  client: CycloneClient,
  name: string,
  inputs: unknown[],
  options: CallOptions,
) => Promise<RunHandle[]>;

export function addProducers(program: Command): void {
  addProducer(
    program.command('enqueue <kind>').description('make a job for each input, and print the ids'),
    (client, kind, inputs, options) => client.enqueueMany(kind, inputs, options),
  );
  addProducer(
    program.command('submit <workflow>').description('make a workflow run for each input, and print the ids'),
    (client, workflow, inputs, options) => client.submitMany(workflow, inputs, options),
  );
}

function addProducer(command: Command, produce: Produce): void {
  command
    .argument('[input]', 'JSON, or - for standard input')
    .option('--file <path>', 'read a JSON value, or JSON Lines with one input on each line')
    .option('--each', 'make a run of each item of an array')
    .addOption(new Option('--whole', "make a file's array the input of one run").conflicts('each'))
    .option('--delay <duration>', 'start after this long', duration)
    .addOption(new Option('--run-at <time>', 'start at this time').argParser(time).conflicts('delay'))
    .option('--deadline <duration>', 'fail if it has not ended this long after its start', duration)
    .option('--queue <name>', "in place of the step's own")
    .option('--priority <number>', 'a lower number goes first', integer())
    .option('--metadata <json>', 'an object that every handler gets')
    .option('--unique-key <key>', 'one unfinished run for this key')
    .option('--idempotency-key <key>', 'one run for this key, finished or not')
    .option('--sequence-key <key>', 'runs with this key go one at a time, in order')
    .option('--wait [timeout]', "wait for the one run's end, and print its result", duration)
    .action((name: string, argument: string | undefined, options: ProduceOptions) =>
      makeRuns(command, produce, name, argument, options),
    );
}

async function makeRuns(
  command: Command,
  produce: Produce,
  name: string,
  argument: string | undefined,
  { file, each, whole, wait, metadata, ...placement }: ProduceOptions,
): Promise<void> {
  const { readInputs } = await import('../input.js');
  const { parseJson } = await import('../../../lib/values/json-input.js');
  const inputs = await readInputs(argument, { file, each, whole });
  if (wait !== undefined && inputs.length !== 1) {
    throw new InvalidArgumentError(
      `--wait follows one run, but there are ${counted(inputs.length, 'input')}.`,
    );
  }
  const values = inputs.map(({ value }) => value);
  const options = {
    ...placement,
    metadata:
      metadata === undefined ? undefined : (parseJson(metadata, '--metadata') as CallOptions['metadata']),
  };
  await withEngine(command, async ({ client }) => {
    const runs = await withProgress(`Making ${counted(values.length, 'run')}`, () =>
      produce(client, name, values, options),
    ).catch((error: unknown) => {
      throw placed(error, inputs);
    });
    if (wait !== undefined) return printResult(command, runs[0]!, wait === true ? undefined : wait);

    const made = runs.map(({ id, duplicate }) => ({ id, duplicate }));
    const duplicates = made.filter(({ duplicate }) => duplicate).length;
    answer(command, made, () => made.map(({ id }) => id));
    const repeated =
      duplicates > 0 ? ` For ${counted(duplicates, 'input')}, a run held the key already.` : '';
    note(`Made ${counted(made.length - duplicates, 'run')} of "${name}".${repeated}`);
  });
}

/** The client knows an input by its index, and the person by its line. */
function placed(error: unknown, inputs: readonly Input[]): unknown {
  if (!(error instanceof PayloadError)) return error;
  const [label, index = 0] = /\binputs\[(\d+)\]|\binput\b/.exec(error.message) ?? [];
  if (label === undefined) return error;
  const message = `${inputs[Number(index)]!.place}: ${error.message.replace(label, 'input')} No run was made.`;
  return new PayloadError(message, error.path, { cause: error });
}

async function printResult(command: Command, run: RunHandle, timeout: number | undefined): Promise<void> {
  const { id, duplicate } = run;
  note(`Waiting for run ${id}.`);
  const result = await withProgress('Waiting', () => run.result({ timeout })).catch((error: unknown) => {
    if (!(error instanceof NoOutputError)) throw error;
  });
  answer(command, { id, duplicate, result }, () => display(result, 2).split('\n'));
}
