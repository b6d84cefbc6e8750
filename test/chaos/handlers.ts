import { setTimeout as pause } from 'node:timers/promises';
import type { Type } from '@nestjs/common';
import { NonRetryableError, Step, type Compensation, type StepContext } from 'nestjs-cyclone';
import { now, stepKey, type Journal } from './journal.js';
import * as mix from './mix.js';
import type { Job, Payment, Receipt } from './mix.js';

export function handlersOf(name: string, journal: Journal): Type {
  let calls = 0;

  async function witnessed(ctx: StepContext, work?: () => Promise<unknown>): Promise<Receipt> {
    const start = now();
    await work?.();
    const id = `${name}/${calls++}`;
    journal({
      type: 'effect',
      id,
      step: stepKey(ctx.runId, ctx.nodeId, ctx.item, ctx.kind),
      start,
      end: now(),
    });
    return { by: id };
  }

  const slowly = (ctx: StepContext) => witnessed(ctx, () => pause(10));

  /** Not idempotent, on purpose: a second commit would show in the balance and in the ledger. */
  const post = (ctx: StepContext, account: number, amount: number) =>
    witnessed(ctx, async () => {
      await ctx.manager.query('UPDATE accounts SET balance = balance + $2 WHERE id = $1', [account, amount]);
      await ctx.manager.query('INSERT INTO ledger VALUES ($1, $2)', [ctx.runId, ctx.kind]);
    });

  class Handlers {
    @Step(mix.Plain) plain(_: Job, ctx: StepContext) {
      return witnessed(ctx);
    }

    @Step(mix.Stage) stage(_: unknown, ctx: StepContext) {
      return witnessed(ctx);
    }

    @Step(mix.Once) once(_: Job, ctx: StepContext) {
      return witnessed(ctx);
    }

    @Step(mix.Rated) rated(_: Job, ctx: StepContext) {
      return witnessed(ctx);
    }

    @Step(mix.Limited) limited(_: Job, ctx: StepContext) {
      return slowly(ctx);
    }

    @Step(mix.Unique) unique(_: Job, ctx: StepContext) {
      return slowly(ctx);
    }

    @Step(mix.Ordered) ordered(job: Job, ctx: StepContext) {
      if (job.index === 1 && ctx.attempt === 1) throw new Error('The rest must wait for the retry');
      return slowly(ctx);
    }

    @Step(mix.Flaky) flaky(job: Job, ctx: StepContext) {
      if (ctx.attempt <= job.index % 3) throw new Error('Not yet');
      return witnessed(ctx);
    }

    @Step(mix.Looping) looping(job: Job, ctx: StepContext<Job>) {
      const position = job.position ?? 0;
      ctx.progress(position);
      return position < 2 ? ctx.again({ ...job, position: position + 1 }, { delay: 20 }) : witnessed(ctx);
    }

    @Step(mix.Tick) async tick(_: void, ctx: StepContext) {
      return { ...(await witnessed(ctx)), slot: ctx.scheduledFor!.getTime() };
    }

    @Step(mix.Debit) debit({ from, amount }: Payment, ctx: StepContext) {
      return post(ctx, from, -amount);
    }

    @Step(mix.Credit) async credit({ to, amount, declined }: Payment, ctx: StepContext) {
      const receipt = await post(ctx, to, amount);
      if (declined) throw new NonRetryableError('Declined after the write, which must roll back');
      return receipt;
    }

    @Step(mix.Refund) refund({ input }: Compensation<Payment, Receipt>, ctx: StepContext) {
      return post(ctx, input.from, input.amount);
    }
  }
  return Handlers;
}
