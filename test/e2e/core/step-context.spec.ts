import { describe, expect, it } from 'vitest';
import type { StepContext } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';

describe("a handler's context", () => {
  it('keeps every member when it is spread', async () => {
    const copies: StepContext[] = [];
    const copy = (round: number, ctx: StepContext) => {
      copies.push({ ...ctx });
      return round === 1 ? copies[0]!.again(2) : round;
    };
    const { cyclone } = await bootApp({ providers: [handler('copy', copy)] });
    const job = await cyclone.enqueue('copy', 1, { metadata: { by: 'ada' } });
    expect(await job.result()).toBe(2);
    expect(copies[1]).toMatchObject({ stepId: job.id, attempt: 1, metadata: { by: 'ada' } });
    expect(copies[1]!.signal).toBeInstanceOf(AbortSignal);
    expect(Object.keys(copies[1]!)).not.toContain('manager');
  });

  it("keeps a transactional step's manager when it is spread", async () => {
    const query = (_: unknown, ctx: StepContext) => ({ ...ctx }).manager.query(`SELECT 'one' AS one`);
    const { cyclone } = await bootApp({ providers: [handler('query', query, { transactional: true })] });
    expect(await (await cyclone.enqueue('query')).result()).toEqual([{ one: 'one' }]);
  });

  it('warns of a snooze that the handler does not return', async () => {
    const forgetful = (_: unknown, { snooze }: StepContext) => void snooze('1h');
    const { cyclone, logs } = await bootApp({ providers: [handler('poll', forgetful)] });
    expect(await (await cyclone.enqueue('poll')).finished()).toBe('completed');
    expect(logs).toContainEqual(expect.stringMatching(/^warn: Step "poll" called ctx.snooze\(\)/));
  });
});
