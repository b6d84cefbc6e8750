import { setTimeout as pause } from 'node:timers/promises';
import { startProcess } from '../../support/fixture-process.js';
import { CLI } from '../built-package.js';

/** What the overview page reads, and its pace, as in src/dashboard/page. */
const OVERVIEW = ['attention', 'throughput?range=1h', 'queues'];
const PACE = { everyMs: 5000, restFactor: 20, maxRestMs: 30_000 };

/** `cyclone dashboard`, newly started, so that it has no answer in its cache. */
export async function startDashboard(database: string) {
  const server = startProcess(process.execPath, [CLI, 'dashboard', '--port', '0', '--json'], {
    ...process.env,
    DATABASE_URL: database,
  });
  const discard = () => server.kill('SIGKILL');
  process.once('exit', discard);
  const { url } = JSON.parse(await server.waitForLine(/"url"/));
  const closed = new AbortController();

  /** Resolves to the milliseconds that a route took. */
  async function read(path: string): Promise<number> {
    const started = performance.now();
    const response = await fetch(`${url}api/${path}`);
    const body = await response.text();
    if (!response.ok) throw new Error(`the dashboard answered ${response.status}: ${body}`);
    return performance.now() - started;
  }

  async function poll(path: string): Promise<void> {
    while (!closed.signal.aborted) {
      const rest = Math.min((await read(path)) * PACE.restFactor, PACE.maxRestMs);
      await pause(Math.max(PACE.everyMs, rest), undefined, closed).catch(() => {});
    }
  }

  let polling: Promise<unknown> | undefined;
  const openOverview = () => void (polling = Promise.all(OVERVIEW.map(poll)));

  async function stop(): Promise<void> {
    closed.abort();
    await polling;
    process.off('exit', discard);
    discard();
    await server.exited;
  }

  // As a page does first.
  await read('session');
  return { read, openOverview, stop };
}
