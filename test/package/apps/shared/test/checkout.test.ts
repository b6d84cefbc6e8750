import 'reflect-metadata';
import { Test } from '@nestjs/testing';
import { CycloneTester, CycloneTestingModule } from 'nestjs-cyclone/testing';
import { stepOf } from 'nestjs-cyclone';
import { Checkout, Prices, Shop } from '../src/checkout.js';

// `it` and `expect` are Vitest's or Jest's, by the app.
it('runs a workflow on the embedded database', async () => {
  const app = await Test.createTestingModule({
    imports: [CycloneTestingModule.forRoot()],
    providers: [Checkout, Prices, Shop],
  }).compile();
  await app.init();
  try {
    app.get(CycloneTester).stub(stepOf(Prices, 'price'), () => 10);
    const run = await app.get(Shop).order([1, 2, 3]);
    expect(await run.result()).toEqual({ total: 30, at: new Date('2030-01-01') });
  } finally {
    await app.close();
  }
}, 120_000);
