import { onTestFinished } from 'vitest';
import { startFixture, type FixtureProcess } from './fixture-process.js';

export { bundleFixture, type FixtureProcess } from './fixture-process.js';

/** Starts a TypeScript program in a real process, which is killed at the test's end if it is still there. */
export async function spawnFixture(
  file: string | URL,
  env?: NodeJS.ProcessEnv,
  args?: string[],
): Promise<FixtureProcess> {
  const starting = startFixture(file, env, args);
  onTestFinished(async () => {
    const child = await starting;
    child.kill('SIGKILL');
    await child.exited;
  });
  return starting;
}
