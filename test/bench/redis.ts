import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../support/free-port.js';
import { until } from '../support/until.js';

export function hasRedis(): boolean {
  return spawnSync('redis-server', ['--version']).status === 0;
}

/** An empty Redis that syncs every write to disk before it answers, as PostgreSQL does. */
export async function startRedis() {
  const dir = await mkdtemp(join(tmpdir(), 'cyclone-redis-'));
  const port = await freePort();
  const settings = { bind: '127.0.0.1', port, dir, save: '', appendonly: 'yes', appendfsync: 'always' };
  const server = spawn(
    'redis-server',
    Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]),
  );
  const exited = once(server, 'exit');

  function discard(): void {
    server.kill('SIGKILL');
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  process.once('exit', discard);

  let log = '';
  server.stdout.on('data', (text) => (log += text));
  await until(() => log.includes('Ready to accept'), { message: 'Redis to accept connections' });

  async function dispose(): Promise<void> {
    process.off('exit', discard);
    discard();
    await exited;
  }
  return { url: `redis://127.0.0.1:${port}`, dispose };
}
