import { describe, expect, it } from 'vitest';
import {
  attachMethodStep,
  attachStep,
  defineStep,
  mergeOptions,
  methodSteps,
  nameOfKind,
  resolveStep,
  settingsOf,
  stepOf,
} from '../../../lib/graph/step.js';
import { DefinitionError } from '../../../lib/values/errors.js';

describe('a step', () => {
  it('has its version in its kind', () => {
    expect([defineStep('fetch').kind, defineStep('fetch', { version: 1 }).kind]).toEqual([
      'fetch',
      'fetch@v1',
    ]);
    expect(['fetch@v12', 'a@b'].map(nameOfKind)).toEqual(['fetch', 'a@b']);
    expect(() => defineStep('fetch@v2')).toThrow(/set "version"/);
  });

  it('has defaults', () => {
    expect(settingsOf({})).toStrictEqual({
      routing: { queue: 'default', priority: 0 },
      retry: { attempts: 20, delay: 1000, maxDelay: 3_600_000, factor: 2 },
      timeout: 3_600_000,
      transactional: false,
    });
    expect(
      settingsOf({ timeout: 'none', retry: { delay: '2h' }, rateLimit: { limit: 5, per: '1s' } }),
    ).toMatchObject({
      timeout: Infinity,
      retry: { maxDelay: 7_200_000 },
      rateLimit: { limit: 5, per: 1000 },
    });
  });

  it('takes overrides by field, and keeps what they leave undefined', () => {
    const merged = mergeOptions(
      { queue: 'mail', retry: { attempts: 3, delay: 5 } },
      { queue: undefined, retry: { attempts: 9, delay: undefined } },
    );
    expect(merged).toEqual({ queue: 'mail', retry: { attempts: 9, delay: 5 } });
  });

  it.each<[object, RegExp]>([
    [{ retries: 3 }, /"retries"/],
    [{ retry: 3 }, /retry/],
    [{ retry: { attempts: 0 } }, /retry.attempts/],
    [{ retry: { factor: 0.5 } }, /retry.factor/],
    [{ timeout: 0 }, /timeout/],
    [{ version: 1.5 }, /version/],
    [{ queue: '' }, /queue/],
    [{ input: {} }, /Standard Schema/],
    [{ concurrency: 5 }, /concurrency/],
    [{ rateLimit: { limit: 1 } }, /rateLimit.per/],
    [{ aliases: 'old' }, /aliases/],
    [{ aliases: ['fetch'] }, /twice/],
    [{ upgradeFrom: { old: 1 } }, /upgradeFrom/],
    [{ schedule: { cron: 'daily' } }, /cron/],
    [{ schedule: [{ cron: '0 1 * * *' }, { cron: '0 2 * * *' }] }, /own "name"/],
  ])('is refused with %j', (options, message) => {
    expect(() => defineStep('fetch', options)).toThrow(DefinitionError);
    expect(() => defineStep('fetch', options)).toThrow(message);
  });

  it('is found on its class, but not on a subclass', () => {
    class Resize {
      execute() {}
    }
    class Crop extends Resize {}
    const step = defineStep('resize');
    attachStep(Resize, step);
    expect(resolveStep(Resize)).toBe(step);
    expect(() => resolveStep(Crop)).toThrow(/Expected a step.*Crop/);
    expect(() => attachStep(Resize, step)).toThrow(/twice/);
  });

  it('is found on an inherited or replaced method', () => {
    class Pages {
      fetch() {}
    }
    class Feeds extends Pages {
      parse() {}
    }
    attachMethodStep(Pages.prototype, 'fetch', defineStep('fetch'));
    expect(() => stepOf(Feeds, 'parse')).toThrow('Feeds.parse is not a step');
    attachMethodStep(Feeds.prototype, 'parse', defineStep('parse'));
    Pages.prototype.fetch = () => undefined;
    expect(stepOf(Feeds, 'fetch').kind).toBe('fetch');
    expect([...methodSteps(Feeds.prototype).keys()]).toEqual(['fetch', 'parse']);
    expect([...methodSteps(Pages.prototype).keys()]).toEqual(['fetch']);
  });
});
