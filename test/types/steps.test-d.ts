import { expectTypeOf, it } from 'vitest';
import { z } from 'zod';
import type { StepContext } from '../../lib/graph/step-context.js';
import {
  defineStep,
  type HandlerInputOf,
  type InputOf,
  type OutputOf,
  stepOf,
} from '../../lib/graph/step.js';
import type { Stored } from '../../lib/values/payload.js';

interface Page {
  html: string;
}

class Pages {
  size = 1;
  async fetch(input: { url: string }, ctx: StepContext): Promise<Page> {
    return input.url ? { html: '' } : ctx.snooze('1m');
  }
  async crawl(input: { page: number }, ctx: StepContext<{ page: number }>) {
    // @ts-expect-error the next round takes the same type
    if (input.page < 0) return ctx.again({ page: 'two' });
    if (input.page < 9) return ctx.again({ page: input.page + 1 });
    return input.page;
  }
}

it('checks types, so a false claim is an error', () => {
  // @ts-expect-error a string is no number
  expectTypeOf<string>().toEqualTypeOf<number>();
});

it('types a step in each of its forms', () => {
  const fetch = stepOf(Pages, 'fetch');
  const crawl = stepOf(Pages, 'crawl');
  const declared = defineStep<string, Page>('declared');
  class Resize {
    execute(width: number) {
      return Promise.resolve([width]);
    }
  }
  expectTypeOf<InputOf<typeof fetch>>().toEqualTypeOf<{ url: string }>();
  expectTypeOf<OutputOf<typeof fetch>>().toEqualTypeOf<Page>();
  expectTypeOf<OutputOf<typeof crawl>>().toEqualTypeOf<number>();
  expectTypeOf<InputOf<typeof declared>>().toEqualTypeOf<string>();
  expectTypeOf<InputOf<typeof Resize>>().toEqualTypeOf<number>();
  expectTypeOf<OutputOf<typeof Resize>>().toEqualTypeOf<number[]>();
  expectTypeOf<OutputOf<'kind'>>().toBeUnknown();
  // @ts-expect-error not a method
  stepOf(Pages, 'size');
});

it("gives callers a schema's input, and the handler its output", () => {
  const input = z.object({ rows: z.number().default(5) });
  const step = defineStep('import', {
    input,
    output: z.string().transform(Number),
    upgradeFrom: { old: () => ({}) },
  });
  expectTypeOf<InputOf<typeof step>>().toEqualTypeOf<{ rows?: number | undefined }>();
  expectTypeOf<HandlerInputOf<typeof step>>().toEqualTypeOf<{ rows: number }>();
  expectTypeOf<OutputOf<typeof step>>().toEqualTypeOf<number>();
  defineStep<{ rows: number }, string>('import', { input });
  // @ts-expect-error the schema gives another type
  defineStep<Page, string>('import', { input });
});

it("checks upgrades and a schedule's input", () => {
  defineStep<Page>('render', { upgradeFrom: { old: (old: { body: string }) => ({ html: old.body }) } });
  // @ts-expect-error html is missing
  defineStep<Page>('render', { upgradeFrom: { old: (old: { body: string }) => old } });
  // @ts-expect-error html is no number
  defineStep<Page>('render', { schedule: { cron: '* * * * *', input: { html: 1 } } });
});

it('gives a class instance as its data', () => {
  class Order {
    at = new Date();
    lines: [string, bigint][] = [];
    note: null = null;
    total() {
      return 1;
    }
  }
  type Tree = string | Tree[] | { [key: string]: Tree };
  expectTypeOf<Stored<Order>>().toEqualTypeOf<{ at: Date; lines: [string, bigint][]; note: null }>();
  expectTypeOf<Stored<Tree>>().toExtend<Tree>();
});
