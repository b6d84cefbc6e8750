import { describe, expect, it } from 'vitest';
import { defineStep, defineWorkflow, KindRetiredError } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { bootWithout } from '../deploy/builds.js';

const options = { debounce: { key: 'account', wait: '1h' } };
const [Old, New] = [defineStep<number>('sync', { version: 1 }), defineStep<number>('sync', { version: 2 })];

describe('a debounced call that would replace a waiting run', () => {
  it('is refused if its kind is retired', async () => {
    const { cyclone, db } = await bootApp();
    await cyclone.kinds.retire(Old);
    await cyclone.enqueue(New, 2, options);
    await expect(cyclone.enqueue(Old, 1, options)).rejects.toThrow(KindRetiredError);
    expect(await db.query('SELECT kind FROM cyclone_steps')).toEqual([{ kind: 'sync@v2' }]);
  });

  it('is refused if a live worker lacks a feature of its graph', async () => {
    const old = await bootWithout('forEach', { providers: [handler(New, () => {})] });
    await old.cyclone.start();
    const { cyclone } = await bootApp({ db: old.db });
    const plain = defineWorkflow('flow', (w) => void w.step('one', New, 1));
    const fanOut = defineWorkflow<number[]>('flow', (w) => void w.forEach('each', w.input, New));
    await cyclone.submit(plain, null, options);
    await expect(cyclone.submit(fanOut, [1], options)).rejects.toThrow(/lacks forEach/);
  });
});
