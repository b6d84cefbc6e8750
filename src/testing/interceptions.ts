import type { Handler } from '../../lib/registry/handler.js';

/** A replaced handler. */
export interface StepStub<Input = unknown> {
  /** The input of each attempt so far. */
  readonly calls: readonly Input[];
  /** Brings the real handler back. */
  restore(): void;
}

/** The stubs and planned crashes that stand between the worker and the app's handlers, by kind. */
export class Interceptions {
  private readonly stubs = new Map<string, Handler['invoke']>();
  private readonly crashesLeft = new Map<string, number>();

  constructor(private readonly crashWorker: () => void) {}

  wrap(handler: Handler): Handler {
    const { kind } = handler.declaration;
    return {
      ...handler,
      invoke: async (input, ctx) => {
        const left = this.crashesLeft.get(kind) ?? 0;
        if (left > 0) this.crashesLeft.set(kind, left - 1);
        try {
          const stub = this.stubs.get(kind);
          return await (stub ? stub(input, ctx) : handler.invoke(input, ctx));
        } finally {
          if (left > 0) this.crashWorker();
        }
      },
    };
  }

  stub(kind: string, replacement: Handler['invoke']): StepStub {
    const calls: unknown[] = [];
    const stub: Handler['invoke'] = (input, ctx) => {
      calls.push(input);
      return replacement(input, ctx);
    };
    this.stubs.set(kind, stub);
    const restore = (): void => {
      if (this.stubs.get(kind) === stub) this.stubs.delete(kind);
    };
    return { calls, restore };
  }

  planCrashes(kind: string, times: number): void {
    this.crashesLeft.set(kind, times);
  }
}
