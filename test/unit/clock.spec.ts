import { expect, it } from 'vitest';
import { Clock } from '../../lib/runtime/clock.js';

const HOUR = 3_600_000;

it.each([
  ['forward', HOUR],
  ['back', -HOUR],
])("a late reply does not undo a later reading that set the database's clock %s", (_, jump) => {
  const clock = new Clock();
  const [before, askedAt] = [Date.now(), performance.now()];
  clock.observe(before + jump, askedAt);
  clock.observe(before, askedAt - 1);
  expect(Math.round((clock.now() - before) / HOUR)).toBe(jump / HOUR);
});
