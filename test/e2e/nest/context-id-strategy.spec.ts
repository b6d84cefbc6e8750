import { Inject, Injectable, Scope } from '@nestjs/common';
import { ContextIdFactory, REQUEST } from '@nestjs/core';
import { Step } from 'nestjs-cyclone';
import { expect, it } from 'vitest';
import { bootApp } from '../../support/app.js';

// A file of its own, since a strategy stays in force for the whole process.
it("gives a request-scoped handler the payload of the app's ContextIdStrategy", async () => {
  ContextIdFactory.apply({
    attach: (contextId) => ({ resolve: () => contextId, payload: { tenantId: 'acme' } }),
  });

  @Step('whose')
  @Injectable({ scope: Scope.REQUEST })
  class Whose {
    constructor(@Inject(REQUEST) private readonly request: { tenantId?: string }) {}

    execute() {
      return this.request.tenantId;
    }
  }
  const { cyclone } = await bootApp({ providers: [Whose] });

  expect(await (await cyclone.enqueue(Whose)).result()).toBe('acme');
});
