import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { defineStep, defineWorkflow, NonRetryableError } from '../../src/index.js';
import { bootApp, handler } from '../support/app.js';
import { describeOnServer } from '../support/database.js';
import { until } from '../support/until.js';
import { cli, tempFile } from './support.js';

const Echo = defineStep<any, any>('echo');
const Charge = defineStep<any, any>('charge');
const Approval = defineWorkflow('approval', (w) => w.step('reply', Echo, w.waitFor('ask', 'approved')));
const Batch = defineWorkflow<number[], unknown>('batch', (w) => w.forEach('each', w.input, Charge));

async function boot() {
  const bank = { isUp: false };
  const charge = handler(Charge, () => {
    if (!bank.isUp) throw new NonRetryableError('The bank is closed', { cause: new Error('ECONNRESET') });
  });
  const providers = [handler(Echo, (input) => input), charge];
  const app = await bootApp({ providers, workflows: [Approval, Batch], build: 'b1' });
  return { ...app, bank, run: (...args: string[]) => cli(args, app.db) };
}

describeOnServer('runs', () => {
  it('finds a failed run, shows its error, and retries it', async () => {
    const { cyclone, bank, run } = await boot();
    const batch = await cyclone.submit(Batch, [7]);
    await batch.finished();

    const [list, shown, items] = await Promise.all([
      run('runs', 'list', '--state', 'failed', '--since', '1h'),
      run('runs', 'show', batch.id),
      run('runs', 'steps', batch.id, '--state', 'discarded', '--payloads'),
    ]);
    expect(list.stdout).toMatch(new RegExp(`${batch.id} +batch +failed`));
    expect(shown.stdout).toMatch(/each +charge +discarded/);
    expect(items.stdout).toMatch(
      /The bank is closed[^]*caused by Error: ECONNRESET[^]*Input of each\[0\]\n {2}7/,
    );

    bank.isUp = true;
    expect(await run('runs', 'retry', batch.id)).toMatchObject({ code: 0 });
    expect(await batch.finished()).toBe('completed');
    expect(await run('runs', 'cancel', batch.id)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Nothing changed'),
    });
    expect(await run('runs', 'show', randomUUID())).toMatchObject({ code: 4, stdout: '' });
  });

  it('lists which runs are retrying or delayed, and keeps control characters out', async () => {
    const error = Object.assign(new Error('The bank\nis closed'), { name: 'Bank\x1b[2JError' });
    const charge = handler(Charge, () => Promise.reject(error), { retry: { delay: '1h' } });
    const { cyclone, db } = await bootApp({ providers: [charge], workflows: [Batch] });
    await cyclone.enqueue(Charge, 1);
    await cyclone.submit(Batch, [7]);
    await cyclone.enqueue(Charge, 2, { delay: '150m' });
    await until(async () => (await cyclone.runs.list()).every(({ holdup }) => holdup));

    const { stdout } = await cli(['runs', 'list'], db);
    expect(stdout.trimEnd().split('\n').slice(1)).toEqual([
      expect.stringMatching(/charge +running .* delayed, due in 2h/),
      expect.stringMatching(/batch +running .* retrying each\[0\]: attempt 1 failed, next in \d/),
      expect.stringMatching(/retrying: attempt 1 failed, next in \w+ +Bank.+Error: The bank.+is closed$/),
    ]);
    expect(stdout).not.toContain('\x1b');
  });

  it('says what a node waits for, draws the graph, and sends the signal', async () => {
    const { cyclone, run } = await boot();
    const id = (await run('submit', 'approval')).stdout.trim();
    const [shown, byId, byName] = await Promise.all([
      run('runs', 'show', id),
      run('graph', id),
      run('graph', 'approval'),
    ]);
    expect(shown.stdout).toMatch(/ask .*waits for signal "approved"\nreply .*waits for ask/);
    expect(byId.stdout).toMatch(/^flowchart TD\n[^]*n0 --> n1/);
    expect(byName.stdout).toBe(byId.stdout);

    expect(await run('runs', 'signal', id, 'approved', '{"by":"ops"}')).toMatchObject({ code: 0 });
    expect(await cyclone.run(id).result()).toEqual({ by: 'ops' });
  });

  it('changes many only when told to, and counts them first', async () => {
    const { cyclone, run } = await boot();
    await cyclone.enqueueMany(Echo, [1, 2, 3], { delay: '1h' });
    const spared = await cyclone.enqueue(Charge, 1, { delay: '1h' });

    const [dry, unasked, unfiltered] = await Promise.all([
      run('runs', 'cancel', '--name', 'echo', '--dry-run', '--yes', '--json'),
      run('runs', 'cancel', '--name', 'echo'),
      run('runs', 'cancel', '--yes'),
    ]);
    expect(dry.json).toMatchObject({ dryRun: true, matched: 3, changed: 0 });
    expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/Cancel 3 runs\?.*--yes/) });
    expect(unfiltered.code).toBe(2);
    expect(await cyclone.runs.count({ state: 'running' })).toBe(4);

    expect(await run('runs', 'cancel', '--name', 'echo', '--yes')).toMatchObject({
      code: 0,
      stdout: 'Cancelled 3 of 3 matching runs.\n',
    });
    expect(await run('runs', 'pause', spared.id, randomUUID(), '--yes')).toMatchObject({
      code: 1,
      stdout: 'Paused 1 of 1 matching run.\n  1 run could not be found.\n',
    });
  });

  it('starts delayed work now by id, and by a filter only when told to', async () => {
    const { cyclone, run } = await boot();
    const [first, second] = await cyclone.enqueueMany(Echo, [1, 2], { delay: '1h' });
    expect(await run('runs', 'run-now', '--name', 'echo', '--yes')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Expedited 0 of 2 matching runs.'),
    });
    expect((await run('runs', 'run-now', first!.id, '--json')).json).toMatchObject({ outcome: 'expedited' });
    expect(await first!.result()).toBe(1);
    await run('runs', 'run-now', '--all', '--include-delayed', '--yes');
    expect(await second!.result()).toBe(2);
  });

  it('purges only when told to', async () => {
    const { cyclone, run } = await boot();
    await (await cyclone.enqueue(Echo, 1)).finished();
    await (await cyclone.enqueue(Charge, 1)).finished();
    const [dry, unasked] = await Promise.all([
      run('purge', '--older-than=0s', '--dry-run'),
      run('purge', '--older-than=0s'),
    ]);
    expect([dry.stdout, unasked.code]).toEqual(['Would delete 1 run (1 completed).\n', 2]);
    expect((await run('purge', '--older-than=0s', '--yes')).stdout).toBe('Deleted 1 run (1 completed).\n');
    expect(await cyclone.runs.list()).toMatchObject([{ state: 'failed' }]);
  });
});

describeOnServer('enqueue', () => {
  it('makes a job of each line, in order, with every digit', async () => {
    const { cyclone, db } = await boot();
    const { json } = await cli(['enqueue', 'echo', '-', '--json'], db, '{"id":9007199254740993}\n"two"\n');
    const results = await Promise.all(json.map(({ id }: { id: string }) => cyclone.run(id).result()));
    expect(results).toEqual([{ id: 9007199254740993n }, 'two']);
  });

  it('makes none if one line cannot be stored, and names that line', async () => {
    const { cyclone, run } = await boot();
    const file = await tempFile('in.jsonl', '{"price":1}\n\n{"price":1e999}\n');
    const [bad, unknown] = await Promise.all([
      run('enqueue', 'echo', '--file', file),
      run('enqueue', 'ecko', '1'),
    ]);
    expect(bad).toMatchObject({ code: 2, stderr: expect.stringMatching(/in\.jsonl, line 3: .*price/) });
    expect(unknown.code).toBe(4);
    expect(await cyclone.runs.count()).toBe(0);
  });

  it('gives the holder of a key', async () => {
    const { cyclone, run } = await boot();
    const { id } = await cyclone.enqueue(Echo, 1, { idempotencyKey: 'k' });
    expect((await run('enqueue', 'echo', '2', '--idempotency-key=k', '--json')).json).toEqual([
      { id, duplicate: true },
    ]);
  });

  it('waits for a result, and fails with its run', async () => {
    const { run } = await boot();
    const [nothing, failed] = await Promise.all([
      run('enqueue', 'echo', '--wait'),
      run('enqueue', 'charge', '1', '--wait=1m'),
    ]);
    expect(nothing).toMatchObject({ code: 0, stdout: '(no value)\n' });
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('The bank is closed') });
  });

  it('shows every digit of a bigint, and a Date as its time', async () => {
    const { cyclone, run } = await boot();
    const { id } = await cyclone.enqueue(Echo, { big: 2n ** 64n, at: new Date(0) }, { delay: '1h' });
    const [text, json] = await Promise.all([
      run('runs', 'show', id, '--payloads'),
      run('runs', 'show', id, '--payloads', '--json'),
    ]);
    expect(text.stdout).toContain('"big": 18446744073709551616');
    expect(json.stdout).toContain('"big":18446744073709551616');
    expect(json.json.input.at).toBe('1970-01-01T00:00:00.000Z');
  });
});

describeOnServer('the fleet', () => {
  it('has a status that fails while work is unserved', async () => {
    const { cyclone, run } = await boot();
    expect(await run('status')).toMatchObject({ code: 0, stdout: expect.stringContaining('1 live (b1)') });
    await cyclone.enqueue(defineStep('orphan'));
    const [status, kinds, workers] = await Promise.all([
      run('status'),
      run('kinds'),
      run('workers', '--json'),
    ]);
    expect(status).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('No worker serves kind "orphan"'),
    });
    expect(kinds.stdout).toMatch(/orphan +unserved +1/);
    expect(workers.json).toMatchObject([{ build: 'b1', pid: process.pid }]);
  });

  it('has queues that pause, and warns of a name that may be misspelt', async () => {
    const { cyclone, run } = await boot();
    await cyclone.enqueue(Echo, 1, { delay: '1h' });
    expect(await run('queues', 'pause', 'default')).toEqual({
      code: 0,
      stdout: 'Queue "default" is now paused.\n',
      stderr: '',
    });
    expect(await cyclone.queues.list()).toMatchObject([{ pausedAt: expect.any(Date) }]);
    expect((await run('queues', 'resume', 'defualt')).stderr).toContain('spelling');
  });

  it('has kinds that retire only when nothing needs them', async () => {
    const { cyclone, run } = await boot();
    await cyclone.enqueue(Echo, 1, { delay: '1h' });
    expect(await run('kinds', 'retire', 'echo')).toMatchObject({ code: 1, stdout: '' });
    expect((await run('kinds', 'retire', 'charge', '--json')).json).toMatchObject({ changed: true });
    expect((await run('kinds', 'restore', 'charge', '--json')).json).toMatchObject({ changed: true });
  });

  it('has schedules that pause, trigger and go', async () => {
    const { cyclone, run } = await boot();
    await cyclone.schedules.upsert('yearly', Echo, { cron: '0 0 1 1 *', input: 'tick' });
    await run('schedules', 'pause', 'yearly');
    const [list, triggered] = await Promise.all([run('schedules'), run('schedules', 'trigger', 'yearly')]);
    expect(list.stdout).toMatch(/yearly +echo +0 0 1 1 \* +UTC +paused/);
    expect(await cyclone.run(triggered.stdout.trim()).result()).toBe('tick');
    expect((await run('schedules', 'delete', 'yearly', '--yes')).code).toBe(0);
    expect((await run('schedules', 'delete', 'yearly', '--yes')).code).toBe(4);
  });
});
