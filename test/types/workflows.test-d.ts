import { expectTypeOf, it } from 'vitest';
import { z } from 'zod';
import { fromAll, join, oneOf, type Ref } from '../../lib/graph/reference.js';
import { defineStep } from '../../lib/graph/step.js';
import {
  defineWorkflow,
  type WorkflowBuilder,
  type WorkflowClass,
  type WorkflowInput,
  type WorkflowResult,
} from '../../lib/graph/workflow.js';

interface Item {
  sku: string;
}
interface Order {
  id: string;
  items: Item[];
  due: Date;
}
interface Payment {
  cents: number;
}
interface Hold {
  shelf: number;
}
interface Parcel {
  code: string;
}

const Approval = z.object({ ok: z.boolean() });
const Charge = defineStep<Order, Payment>('charge');
const Refund = defineStep<{ input: Order; output: Payment }, void>('refund');
const Reserve = defineStep<{ item: Item; orderId: string }, Hold>('reserve');
const Weigh = defineStep<Item, number>('weigh');
const Decline = defineStep<Order, { reason: string }>('decline');
const Survey = defineStep<[Payment, Parcel], void>('survey');
const Notify = defineStep<Parcel | { reason: string }, boolean>('notify');
const Sum = defineStep<Payment[], number>('sum');
const Book = defineStep<Payment, Parcel>('book');
const Tidy = defineStep<Payment | null, void>('tidy');
const Ping = defineStep<void, void>('ping');

class Shipping {
  define(w: WorkflowBuilder<{ payment: Payment; holds: Hold[] }>) {
    return w.step('book', Book, w.input.get('payment'));
  }
}

class Checkout {
  define(w: WorkflowBuilder<Order>) {
    const approved = w.waitFor('approval', 'approved', { schema: Approval, timeout: '3d' }).get('ok');
    const payment = w.step('charge', Charge, w.input, { when: approved, compensate: Refund });
    const holds = w.forEach('reserve', w.input.get('items'), Reserve, {
      input: (item) => ({ item, orderId: w.input.get('id') }),
      when: approved,
      concurrency: 5,
    });
    const parcel = w.child('ship', Shipping, { payment, holds });
    const refusal = w.step('decline', Decline, w.input, { unless: approved });
    w.step('survey', Survey, join(payment, parcel), {
      after: [w.sleep('cool-off', '2d', { after: [parcel] })],
    });
    return w.step('notify', Notify, oneOf(parcel, refusal));
  }
}

declare const w: WorkflowBuilder<Order>;
const items = w.input.get('items');
const payment = w.step('charge', Charge, w.input);
const parcel = w.step('book', Book, payment);

it("infers a workflow's input and result", () => {
  const value = defineWorkflow('value', (v: WorkflowBuilder<Order>) => v.step('charge', Charge, v.input));
  const input = z.object({ cents: z.number().default(1) });
  const before = defineWorkflow('before', { input }, (v) => v.step('book', Book, v.input));
  const after = defineWorkflow('after', (v) => v.step('book', Book, v.input), { input });
  const explicit = defineWorkflow<Order>('explicit', (v) => v.step('charge', Charge, v.input), {
    deadline: '1h',
  });
  expectTypeOf<WorkflowInput<typeof Checkout>>().toEqualTypeOf<Order>();
  expectTypeOf<WorkflowResult<typeof Checkout>>().toEqualTypeOf<boolean>();
  expectTypeOf<WorkflowInput<typeof value | typeof explicit>>().toEqualTypeOf<Order>();
  expectTypeOf<WorkflowResult<typeof value>>().toEqualTypeOf<Payment>();
  expectTypeOf<WorkflowInput<typeof before>>().toEqualTypeOf<{ cents?: number | undefined }>();
  expectTypeOf<WorkflowInput<typeof after>>().toEqualTypeOf<{ cents?: number | undefined }>();
  expectTypeOf<WorkflowResult<typeof before>>().toEqualTypeOf<Parcel>();
  expectTypeOf<WorkflowResult<typeof after>>().toEqualTypeOf<Parcel>();
});

it('takes literals, references and mixtures', () => {
  w.step('a', Ping);
  w.step('a', Ping, undefined, { after: [payment] });
  w.step('a', Sum, fromAll([payment, payment]));
  w.step('a', Sum, [payment, { cents: 1 }, { cents: payment.get('cents') }]);
  w.step('a', Survey, [payment, parcel]);
  w.step('a', Book, w.step('b', 'untyped', payment, { compensate: Refund }).get('anything'));
  w.forEach('a', [payment, { cents: 1 }], Book, { input: (item) => ({ cents: item.get('cents') }) });
  w.forEach('a', w.step('b', 'untyped'), Book, { input: (item) => item.get('anything') });
  w.sleep('a', w.input.get('due'));
  type Tree = string | Tree[] | { [key: string]: Tree };
  w.step('a', defineStep<Tree>('walk'), { codes: [parcel.get('code'), 'b'] });
  w.step('a', defineStep<Record<string, unknown>>('log'), payment);
  w.step('a', Weigh, items.get(0));
  expectTypeOf(payment).toExtend<Ref<Payment | Parcel>>();
  expectTypeOf(w.forEach('a', items, Weigh)['~value']).toEqualTypeOf<number[]>();
  expectTypeOf(w.forEach('a', [{ payment, holds: [] }], Shipping)['~value']).toEqualTypeOf<Parcel[]>();
});

it('refuses wrong wiring', () => {
  // @ts-expect-error a parcel is no payment
  w.step('a', Book, parcel);
  // @ts-expect-error a wrong literal
  w.step('a', Book, { cents: 'one' });
  // @ts-expect-error nothing in common, though every field is optional
  w.step('a', defineStep<{ note?: string }>('note'), payment);
  // @ts-expect-error no input
  w.step('a', Book);
  // @ts-expect-error a swapped join
  w.step('a', Survey, join(parcel, payment));
  // @ts-expect-error one branch does not fit
  w.step('a', Notify, oneOf(parcel, payment));
  // @ts-expect-error one source does not fit
  w.step('a', Sum, fromAll([payment, parcel]));
  // @ts-expect-error holds is missing
  w.child('a', Shipping, { payment });
  // @ts-expect-error no such field
  payment.get('euros');
  // @ts-expect-error not a boolean
  w.step('a', Book, payment, { when: parcel });
  // @ts-expect-error the items do not fit
  w.forEach('a', items, Book);
  // @ts-expect-error orderId is missing
  w.forEach('a', items, Reserve, { input: (item) => ({ item }) });
  // @ts-expect-error not a list
  w.forEach('a', payment, Book, { input: () => payment });
  // @ts-expect-error a workflow is no step
  w.step('a', Shipping, { payment, holds: [] });
  // @ts-expect-error not a duration
  w.sleep('a', payment);
});

it('makes whatever may be absent nullable', () => {
  w.step('a', Tidy, payment, { onDepFailure: 'recover' });
  w.step('a', Charge, w.input, { onDepFailure: 'run', after: [payment] });
  // @ts-expect-error a failed payment reads as null
  w.step('a', Book, payment, { onDepFailure: 'run' });
  // @ts-expect-error so does its field
  w.step('a', Book, { cents: payment.get('cents') }, { onDepFailure: 'recover' });
  // @ts-expect-error and each member of a join
  w.step('a', Survey, join(payment, parcel), { onDepFailure: 'run' });
  expectTypeOf(payment.optional().get('cents')['~value']).toEqualTypeOf<number | null>();
  expectTypeOf(w.forEach('a', items, Weigh, { onItemFailure: 'continue' })['~value']).toEqualTypeOf<
    (number | null)[]
  >();
  expectTypeOf(w.waitFor('a', 'a', { schema: Approval, onTimeout: 'continue' })['~value']).toEqualTypeOf<{
    ok: boolean;
  } | null>();
});

it("checks a compensator's input", () => {
  const Unweigh = defineStep<{ input: Item; output: number }>('unweigh');
  w.step('a', Charge, w.input, { compensate: { step: Refund, retry: { attempts: 3 } } });
  w.forEach('a', items, Weigh, { compensate: Unweigh });
  // @ts-expect-error it undoes another step
  w.step('a', Book, payment, { compensate: Refund });
  // @ts-expect-error in the long form too
  w.step('a', Book, payment, { compensate: { step: Refund } });
  // @ts-expect-error and on a forEach
  w.forEach('a', items, Weigh, { compensate: Refund });
});

it('takes only a node as the result', () => {
  class Picks {
    define(v: WorkflowBuilder<Order>) {
      return v.step('a', Charge, v.input).get('cents');
    }
  }
  expectTypeOf(Checkout).toExtend<WorkflowClass>();
  expectTypeOf(Picks).not.toExtend<WorkflowClass>();
  // @ts-expect-error a choice is no node
  defineWorkflow('a', () => oneOf(payment, parcel));
  // @ts-expect-error define is synchronous
  defineWorkflow('a', async () => payment);
});
