import { defineStep, defineWorkflow, join, oneOf, type Compensation } from 'nestjs-cyclone';
import type { WorkflowBuilder } from 'nestjs-cyclone';
import { RULES } from './rules.js';

export interface Job {
  token: string;
  index: number;
  key?: string;
  position?: number;
}

export interface Order extends Job {
  items: number[];
  express: boolean;
}

export interface Payment extends Job {
  from: number;
  to: number;
  amount: number;
  declined: boolean;
}

/** Every handler's output: the id of the call that made it. */
export interface Receipt {
  by: string;
}

/** A fault may cost a transactional step an attempt, and no step may run out of them. */
const retry = { attempts: 1000, delay: 50, maxDelay: 500 };

export const Plain = defineStep<Job, Receipt>('plain', { retry });
export const Flaky = defineStep<Job, Receipt>('flaky', { retry });
export const Looping = defineStep<Job, Receipt>('looping', { retry });
export const Ordered = defineStep<Job, Receipt>('ordered', { retry });
export const Unique = defineStep<Job, Receipt>('unique', { retry });
export const Once = defineStep<Job, Receipt>('once', { retry });
export const Limited = defineStep<Job, Receipt>('limited', {
  retry,
  concurrency: { limit: RULES.concurrency, key: 'key' },
});
export const Rated = defineStep<Job, Receipt>('rated', { retry, rateLimit: RULES.rate });
export const Tick = defineStep<void, Receipt & { slot: number }>('tick', {
  retry,
  schedule: { cron: '* * * * * *', missed: 'all' },
});

export const Stage = defineStep<unknown, Receipt>('stage', { retry, queue: 'orders' });
export const Debit = defineStep<Payment, Receipt>('debit', { retry, transactional: true });
export const Credit = defineStep<Payment, Receipt>('credit', { retry, transactional: true });
export const Refund = defineStep<Compensation<Payment, Receipt>, Receipt>('refund', {
  retry,
  transactional: true,
});

const Shipping = defineWorkflow('shipping', (w: WorkflowBuilder<Receipt>) =>
  w.step('deliver', Stage, w.step('pack', Stage, w.input)),
);

/** Every type of node. Each stage's input holds the receipts of those before it. */
export const Fulfilment = defineWorkflow('fulfilment', (w: WorkflowBuilder<Order>) => {
  const opened = w.step('open', Stage, null);
  const picked = w.forEach('pick', w.input.get('items'), Stage, {
    input: (item) => ({ item, opened }),
    concurrency: 100,
  });
  const shipped = w.child('ship', Shipping, opened);
  const express = w.step('express', Stage, opened, { when: w.input.get('express') });
  const standard = w.step('standard', Stage, opened, { unless: w.input.get('express') });
  const approval = w.waitFor<string>('approval', 'approved', { timeout: '10s', onTimeout: 'continue' });
  const rested = w.sleep('rest', 50, { after: [opened] });
  return w.step('close', Stage, join(approval, picked, shipped, oneOf(express, standard)), {
    after: [rested],
  });
});

export const Transfer = defineWorkflow('transfer', (w: WorkflowBuilder<Payment>) =>
  w.step('credit', Credit, w.input, { after: [w.step('debit', Debit, w.input, { compensate: Refund })] }),
);

export const WORKFLOWS = [Shipping, Fulfilment, Transfer];
