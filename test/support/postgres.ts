import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync, rmSync } from 'node:fs';
import { chown, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from './free-port.js';
import { findPostgresBinaries } from './postgres-binaries.js';
import { until } from './until.js';

/** As in `pg_ctl stop`. After `immediate`, the next start recovers as from a crash. */
type StopMode = 'smart' | 'fast' | 'immediate';

export interface PostgresOptions {
  /** The directory of `initdb` and `postgres`. */
  bin?: string;
  /** Server settings. Whatever is not given keeps PostgreSQL's default, so commits are durable. */
  settings?: Record<string, string | number>;
  /** Makes it a streaming standby of this server. */
  standbyOf?: Postgres;
}

export interface Postgres {
  url: string;
  port: number;
  dataDir: string;
  stop(mode?: StopMode): Promise<void>;
  start(): Promise<void>;
  restart(mode?: StopMode): Promise<void>;
  /** Stops the server and deletes its files. */
  dispose(): Promise<void>;
}

const STOP_SIGNALS = { smart: 'SIGTERM', fast: 'SIGINT', immediate: 'SIGQUIT' } as const;

/** Spawn options for servers that refuse to run as root: they run as `nobody` instead. */
export const unprivileged = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

/** Starts a throwaway server on a free loopback port. It ends with this process at the latest. */
export async function startPostgres(options: PostgresOptions = {}): Promise<Postgres> {
  const bin = options.bin ?? findPostgresBinaries();
  if (!bin)
    throw new Error('No PostgreSQL server is installed. Install one, or name its directory in PG_BIN.');

  const home = await mkdtemp(join(tmpdir(), 'cyclone-postgres-'));
  if (unprivileged) await chown(home, unprivileged.uid, unprivileged.gid);
  const dataDir = join(home, 'data');
  const logFile = join(home, 'server.log');
  const spawnOptions = { ...unprivileged, cwd: home };
  let server: ChildProcess | undefined;

  const isRunning = () => server?.exitCode === null && server.signalCode === null;

  async function start() {
    const settings = {
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      ...options.settings,
      port,
    };
    const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
    const log = openSync(logFile, 'w');
    server = spawn(join(bin!, 'postgres'), ['-D', dataDir, ...flags], {
      ...spawnOptions,
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    await until(() => !isRunning() || isReady(dataDir, server?.pid), {
      timeout: 120_000,
      message: 'PostgreSQL to accept connections',
    });
    if (!isRunning()) throw new Error(`PostgreSQL did not start:\n${readFileSync(logFile, 'utf8')}`);
  }

  async function stop(mode: StopMode = 'fast') {
    if (!server || !isRunning()) return;
    server.kill(STOP_SIGNALS[mode]);
    await once(server, 'exit');
  }

  async function restart(mode?: StopMode) {
    await stop(mode);
    await start();
  }

  async function dispose() {
    await stop('immediate');
    await rm(home, { recursive: true, force: true });
    process.off('exit', abandon);
  }

  function abandon() {
    server?.kill(STOP_SIGNALS.immediate);
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  }

  process.once('exit', abandon);
  const initdbFlags = ['--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync'];
  const copyFlags = ['--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
  const [program, flags] = options.standbyOf
    ? ['pg_basebackup', [`--dbname=${options.standbyOf.url}`, ...copyFlags]]
    : ['initdb', initdbFlags];
  await promisify(execFile)(join(bin, program), ['-D', dataDir, ...flags], spawnOptions);
  const port = await freePort();
  await start();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  return { url, port, dataDir, stop, start, restart, dispose };
}

/** The server writes its process id on the first line of this file, and its status on the eighth. */
function isReady(dataDir: string, pid: number | undefined): boolean {
  const file = join(dataDir, 'postmaster.pid');
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines[0] === String(pid) && lines[7]?.trim() === 'ready';
}
