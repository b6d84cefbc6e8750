import { expectTypeOf, test } from 'vitest';
import { z } from 'zod';
import {
  defineStep,
  Step,
  stepOf,
  Workflow,
  type InputOf,
  type OutputOf,
  type StepContext,
  type WorkflowBuilder,
} from '../../src/index.js';

interface Order {
  id: string;
  total: number;
}
interface Payment {
  reference: string;
}

const Charge = defineStep<Order, Payment>('charge');
const Fetch = z.object({ url: z.string(), depth: z.number().default(1) });
const Page = z.object({ title: z.string() });
declare const payment: Payment;

test('a handler may be sync or async, and may leave out parameters', () => {
  class Handlers {
    @Step(Charge) async both(_order: Order, _ctx: StepContext) {
      return payment;
    }
    @Step(Charge) typedContext(order: Order, ctx: StepContext<Order>) {
      return order.total ? payment : ctx.again(order);
    }
    @Step(Charge) narrower(_order: { id: string }) {
      return payment;
    }
    @Step(Charge) neither() {
      return payment;
    }
    @Step('free') free(input: { a: 1 }, ctx: StepContext) {
      return input.a ? 'done' : ctx.snooze('1s');
    }
  }
  const free = stepOf(Handlers, 'free');
  expectTypeOf<InputOf<typeof free>>().toEqualTypeOf<{ a: 1 }>();
  expectTypeOf<OutputOf<typeof free>>().toEqualTypeOf<string>();
});

test('a method must fit its declaration', () => {
  class _Handlers {
    // @ts-expect-error wrong input
    @Step(Charge) input(_order: string) {
      return payment;
    }
    // @ts-expect-error needs a field that callers do not send
    @Step(Charge) more(_order: Order & { coupon: string }) {
      return payment;
    }
    // @ts-expect-error wrong output
    @Step(Charge) async output(_order: Order) {
      return 1;
    }
    // @ts-expect-error the second parameter is the context
    @Step(Charge) context(_order: Order, _ctx: string) {
      return payment;
    }
    // @ts-expect-error nothing would fill a third parameter
    @Step('third') third(_order: Order, _ctx: StepContext, _extra: number) {}
    // @ts-expect-error not a method
    @Step('property') property = () => payment;
  }
});

test('a class must have a fitting execute method', () => {
  @Step(Charge)
  class Right {
    constructor(readonly dependency: Date) {}
    async execute(_order: Order) {
      return payment;
    }
  }
  // @ts-expect-error wrong output
  @Step(Charge)
  class _Wrong {
    execute(_order: Order) {
      return 1;
    }
  }
  // @ts-expect-error needs a field that callers do not send
  @Step(Charge)
  class _More {
    execute(_order: Order & { coupon: string }) {
      return payment;
    }
  }
  // @ts-expect-error no execute method
  @Step('missing')
  class _Missing {
    run() {}
  }
  expectTypeOf<OutputOf<typeof Right>>().toEqualTypeOf<Payment>();
});

test('schemas type the handler, with defaults filled', () => {
  class _Handlers {
    @Step('fetch', { input: Fetch, output: Page })
    right(input: { url: string; depth: number }) {
      return { title: input.url };
    }
    // @ts-expect-error the schema gives no `href`
    @Step('fetch', { input: Fetch })
    input(_input: { href: string }) {}
    // @ts-expect-error the output schema needs a title
    @Step('fetch', { output: Page })
    output(_input: string) {
      return { name: '' };
    }
  }
});

test('an upgrade and a schedule must give what the handler takes', () => {
  type Input = { urls: string[]; mode: 'full' | 'quick' };
  class _Handlers {
    @Step('fetch', { version: 2, upgradeFrom: { fetch: (url: string) => ({ urls: [url], mode: 'full' }) } })
    right(_input: Input) {}
    @Step('fetch', { schedule: { cron: '* * * * *', input: { urls: [], mode: 'quick' } } })
    scheduled(_input: Input) {}
    @Step('fetch', { schedule: { cron: '* * * * *' } })
    noInput() {}
    @Step('fetch', {
      version: 2,
      input: z.object({ mode: z.enum(['full', 'quick']) }),
      upgradeFrom: { fetch: () => ({ mode: 'full' }) },
    })
    withSchema(_input: { mode: 'full' | 'quick' }) {}
    // @ts-expect-error the upgrade leaves out `mode`
    @Step('fetch', { version: 2, upgradeFrom: { fetch: (url: string) => ({ urls: [url] }) } })
    wrong(_input: Input) {}
    // @ts-expect-error the upgrade does not give the schema's input
    @Step('fetch', { version: 2, input: Fetch, upgradeFrom: { fetch: (href: string) => ({ href }) } })
    wrongForSchema(_input: { url: string }) {}
  }
});

test('a workflow class must have a define method', () => {
  @Workflow()
  class _Right {
    define(w: WorkflowBuilder<Order>) {
      return w.step('charge', Charge, w.input);
    }
  }
  // @ts-expect-error no define method
  @Workflow('missing')
  class _Missing {
    build() {}
  }
});
