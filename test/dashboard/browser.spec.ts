import { defineStep, defineWorkflow, NonRetryableError, type StepContext } from 'nestjs-cyclone';
import { CycloneDashboardModule, localOnly } from 'nestjs-cyclone/dashboard';
import { chromium, type Browser, type Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { handler } from '../support/app.js';
import { hasServer } from '../support/database.js';
import { until } from '../support/until.js';
import { chromiumPath, serve } from './serve.js';

const Echo = defineStep<unknown, unknown>('echo');
const Charge = defineStep<unknown, void>('charge');
const Unserved = defineStep<unknown, void>('unserved');
const echo = handler(Echo, (input) => input);

const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).last().click();
const sees = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
const seesState = (page: Page, state: string) => page.locator('h1 + .badge', { hasText: state }).waitFor();
const payload = (page: Page, name: string) =>
  page.getByRole('group', { name }).first().locator('pre, p').textContent();

describe.runIf(hasServer && chromiumPath)('the dashboard in Chromium', () => {
  let browser: Browser;
  beforeAll(async () => void (browser = await chromium.launch({ executablePath: chromiumPath })));
  afterAll(() => browser.close());

  /** Any script error, or breach of the content security policy, fails the test. */
  async function open(url: string) {
    const page = await browser.newPage({ colorScheme: 'dark' });
    const problems: string[] = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on(
      'console',
      (message) => /Content Security|Trusted/i.test(message.text()) && problems.push(message.text()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.goto(url);
    return page;
  }

  it('finds a failed run, reads its error, retries it and sees it complete', async () => {
    let isDown = true;
    const checkout = defineWorkflow('checkout', (w) =>
      w.step('mail', Echo, 'sent', { after: [w.step('pay', Charge, w.input)] }),
    );
    const charge = handler(Charge, () => {
      if (isDown) throw new NonRetryableError('The gateway answered 502');
    });
    const { url, cyclone } = await serve({ providers: [echo, charge], workflows: [checkout] });
    const run = await cyclone.submit(checkout, { order: 7 });
    await run.finished();

    const page = await open(url);
    await page.getByRole('link', { name: 'View failed runs' }).click();
    await page.getByRole('link', { name: 'checkout' }).click();
    expect(await page.getByRole('alert').textContent()).toBe('pay failed. The gateway answered 502');
    expect(await page.getByRole('list', { name: 'Attempts' }).textContent()).toContain('Attempt 1 failed');
    isDown = false;
    await press(page, 'Retry');
    await seesState(page, 'Completed');
    expect(await payload(page, 'Result')).toBe('"sent"');
  });

  it('ends a backoff from the run, and those of all that match from the list', async () => {
    const retried = (_: unknown, { attempt }: StepContext) =>
      attempt > 1 ? Promise.resolve() : Promise.reject(new Error('Bad build'));
    const { url, cyclone } = await serve({
      providers: [handler(Charge, retried, { retry: { delay: '1h' } })],
    });
    const runs = await cyclone.enqueueMany(Charge, [1, 2]);
    await cyclone.enqueue(Charge, 3, { delay: '1h' });
    for (const run of runs) await until(async () => (await run.describe()).steps[0]!.errors.length);

    const page = await open(`${url}#/runs/${runs[0]!.id}`);
    await sees(page, 'failed attempt 1, and tries again in');
    await press(page, 'Run now');
    await seesState(page, 'Completed');
    await page.goto(`${url}#/runs?state=running`);
    await page.getByRole('row', { name: /Retrying Error: Bad build Attempt 1 failed, next in \d/ }).waitFor();
    await page.getByRole('row', { name: /Delayed Due in \d/ }).waitFor();
    await press(page, 'Run all now');
    await press(page, 'Run 2 runs now');
    await sees(page, 'Expedited 1 run. 1 run had no backoff');
    expect(await runs[1]!.finished()).toBe('completed');
  });

  it('keeps a question open when its button goes, and says that nothing changed', async () => {
    const { url, cyclone } = await serve();
    const run = await cyclone.enqueue(Unserved, 1);
    const page = await open(`${url}#/runs/${run.id}`);
    await press(page, 'Cancel');
    await run.cancel();
    await seesState(page, 'Cancelled');
    await press(page, 'Cancel run');
    await sees(page, 'Nothing changed: the run had finished already.');
  });

  it("says why a child is stuck, and mends it from the parent's page", async () => {
    const shipping = defineWorkflow('shipping', (w) =>
      w.step('label', Echo, w.waitFor('approval', 'approved'), { queue: 'depot' }),
    );
    const order = defineWorkflow('order', (w) => w.child('ship', shipping, null));
    const { url, cyclone } = await serve({
      platform: 'fastify',
      providers: [echo],
      workflows: [order, shipping],
    });
    await cyclone.queues.pause('depot');
    const run = await cyclone.submit(order, null);

    const page = await open(`${url}#/runs/${run.id}`);
    await sees(page, 'ship › approval waits for the signal “approved”');
    await press(page, 'Send signal');
    await page.getByLabel('Payload').fill('{ok}');
    await press(page, 'Send');
    await sees(page, 'is not valid JSON');
    await page.getByLabel('Payload').fill('{"ledger": 9007199254740993}');
    await press(page, 'Send');
    await sees(page, 'ship › label is in the queue depot, which is paused');
    await press(page, 'Resume queue');
    await seesState(page, 'Completed');
    expect(await run.result()).toEqual({ ledger: 9007199254740993n });
  });

  it('keeps filters in the address, pages, and gives the count before a bulk change', async () => {
    const { url, cyclone } = await serve();
    await cyclone.enqueueMany(Unserved, Array.from({ length: 60 }));
    const other = await cyclone.enqueue(Echo, 1);

    const page = await open(`${url}#/runs?state=running`);
    await page.getByLabel('Workflow or kind').fill('unserved');
    await page.keyboard.press('Enter');
    await page.waitForURL(/state=running&name=unserved$/);
    await page.reload();
    await page.getByRole('link', { name: 'Older' }).click();
    await sees(page, 'A page of 10 runs');
    await page.getByRole('checkbox').nth(1).check();
    await press(page, 'Pause selected');
    await press(page, 'Pause 1 run');
    await sees(page, 'Paused 1 run.');
    await press(page, 'Cancel all');
    await press(page, 'Cancel 59 runs');
    await sees(page, 'No runs match');
    expect(await cyclone.runs.count({ state: 'cancelled' })).toBe(59);
    expect((await other.describe()).state).toBe('running');
  });

  it('is used from the keyboard, finds a key, and shows values that JSON lacks', async () => {
    const { url, cyclone } = await serve({ providers: [handler(Charge, () => {})] });
    const run = await cyclone.enqueue(
      Charge,
      { at: new Date(0), id: 2n ** 64n },
      { idempotencyKey: 'order-7' },
    );
    await run.finished();

    const page = await open(url);
    await sees(page, 'Queues');
    await page.keyboard.type('/order-7\n');
    await seesState(page, 'Completed');
    expect(await payload(page, 'Input')).toBe(
      '{\n  "at": "1970-01-01T00:00:00.000Z",\n  "id": 18446744073709551616\n}',
    );
    expect(await payload(page, 'Output')).toBe('No value');
    await page.keyboard.type('gr');
    await sees(page, '1 run, newest first');
    await page.keyboard.type('j\n');
    await page.waitForURL(`**/runs/${run.id}`);

    expect(await page.locator('html').getAttribute('data-theme')).toBe('dark');
    await press(page, 'Switch theme');
    await page.reload();
    expect(await page.locator('html').getAttribute('data-theme')).toBe('light');
  });

  it('runs and pauses a schedule, shows unserved work, and retires a replaced kind', async () => {
    const { url, cyclone } = await serve({
      providers: [
        handler('report', () => {}, { version: 1 }),
        handler('report', () => {}, { version: 2, schedule: { cron: '0 2 29 2 *' } }),
      ],
    });
    await cyclone.enqueue(Unserved, 1);

    const page = await open(`${url}#/schedules`);
    await sees(page, 'At 02:00, on day 29 of the month, only in February');
    await press(page, 'Pause');
    await page.getByRole('button', { name: 'Resume' }).waitFor();
    await press(page, 'Run now');
    await page.getByRole('dialog').getByRole('button', { name: 'Run now' }).click();
    await seesState(page, 'Completed');

    await page.getByRole('link', { name: 'Deploy' }).click();
    await sees(page, '1 step of unserved in the queue default');
    await sees(page, 'abc123');
    await press(page, 'Retire');
    await press(page, 'Retire kind');
    await page.getByRole('button', { name: 'Restore' }).waitFor();
    expect((await cyclone.kinds.list()).filter(({ retired }) => retired)).toMatchObject([
      { kind: 'report@v1' },
    ]);
  });

  it('shows markup in names, payloads and errors as text', async () => {
    const markup = '</pre><img src=x onerror=alert(1)><script>alert(1)</script>';
    const workflow = defineWorkflow(markup, (w) => w.step(markup, Charge, w.input, { queue: markup }));
    const charge = handler(Charge, () => Promise.reject(new NonRetryableError(markup)));
    const { url, cyclone } = await serve({ providers: [charge], workflows: [workflow] });
    await (await cyclone.submit(workflow, markup)).finished();

    const page = await open(`${url}#/runs`);
    await page.getByRole('link', { name: markup }).click();
    expect(await page.getByRole('alert').textContent()).toBe(`${markup} failed. ${markup}`);
    expect(await payload(page, 'Input')).toBe(JSON.stringify(markup));
    expect(await page.locator('body img, body script').count()).toBe(0);
  });

  it('offers no action when it is read-only', async () => {
    const dashboard = CycloneDashboardModule.forRoot({ authorize: localOnly, readOnly: true });
    const { url, cyclone } = await serve({ dashboard });
    await cyclone.enqueue(Unserved, 1);

    const page = await open(`${url}#/runs?state=running`);
    await sees(page, 'Read-only');
    await sees(page, '1 run, newest first');
    expect(await page.locator('main button, main [type=checkbox]').count()).toBe(0);
    await page.getByRole('link', { name: 'unserved' }).click();
    await sees(page, 'no live worker serves unserved in the queue default');
    expect(await page.locator('main button').count()).toBe(0);
  });

  it('shows nothing without access, and says so when access ends', async () => {
    let allowed = false;
    const { url } = await serve({ dashboard: CycloneDashboardModule.forRoot({ authorize: () => allowed }) });
    const page = await open(url);
    expect(await page.locator('body').textContent()).toContain('You may not use this dashboard');

    allowed = true;
    await page.reload();
    await sees(page, 'No queues yet');
    allowed = false;
    await page.getByRole('link', { name: 'Runs', exact: true }).click();
    await sees(page, 'This could not be loaded. You may not use this dashboard');
    allowed = true;
    await press(page, 'Try again');
    await sees(page, 'No runs yet');
  });
});
