import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import pg from 'pg';
import { bundleFixture } from '../support/fixture-process.js';
import { startPostgres, type Postgres } from '../support/postgres.js';
import { DatabaseProxy } from '../support/proxy.js';
import type { EngineName } from './engine.js';
import { startRedis } from './redis.js';
import { forkProgram, receive } from './trial/program.js';
import type { Measurement, Trial } from './trial/trial.js';
import type { Workload } from './workloads/workload.js';

const SETTINGS = {
  fsync: 'on',
  synchronous_commit: 'on',
  shared_buffers: '1GB',
  max_wal_size: '4GB',
  max_connections: 300,
};
const PROFILES = '.cyclone/profiles';

/** A trial still running after this long has lost a job. One that first lays down clutter gets ten times more. */
const TIMEOUT_MS = 120_000;

const HEAVIEST_STATEMENTS = `
  SELECT calls::int, round(total_exec_time)::int AS ms, rows::int, round(wal_bytes / 1000)::int AS "WAL kB",
         left(regexp_replace(query, '\\s+', ' ', 'g'), 110) AS statement
  FROM pg_stat_statements WHERE dbid = (SELECT oid FROM pg_database WHERE datname = $1)
  ORDER BY total_exec_time DESC LIMIT 10`;

/** Gives each trial a fresh database and a process of its own, on one server. */
export class Laboratory {
  private constructor(
    private readonly url: string,
    private readonly admin: pg.Client,
    private readonly profile: boolean,
    private readonly server?: Postgres,
  ) {}

  /** Uses the server of `DATABASE_URL`, which must allow CREATE DATABASE, or else starts one. */
  static async open(profile: boolean): Promise<Laboratory> {
    const settings = { ...SETTINGS, ...(profile && { shared_preload_libraries: 'pg_stat_statements' }) };
    const server = process.env.DATABASE_URL ? undefined : await startPostgres({ settings });
    const url = server?.url ?? process.env.DATABASE_URL!;
    const admin = new pg.Client(url);
    await admin.connect();
    if (profile && server) await admin.query('CREATE EXTENSION pg_stat_statements');
    return new Laboratory(url, admin, profile, server);
  }

  async describeServer(): Promise<string> {
    const show = async (name: string) => (await this.admin.query(`SHOW ${name}`)).rows[0][name];
    const version = (await show('server_version')).split(' ')[0];
    const settings: string[] = [];
    for (const name of ['fsync', 'synchronous_commit', 'shared_buffers'])
      settings.push(`${name} ${await show(name)}`);
    return `PostgreSQL ${version} (${settings.join(', ')})`;
  }

  async run(engine: EngineName, workload: Workload, size: number): Promise<Measurement> {
    const programs = {
      adapter: await runnable(`engines/${engine}.ts`),
      workerProgram: await runnable('trial/worker-main.ts'),
    };
    const profileSql = this.profile && this.server !== undefined;
    const database = `cyclone_bench_${randomBytes(6).toString('hex')}`;
    const sqlUrl = Object.assign(new URL(this.url), { pathname: database }).href;
    await this.admin.query(`CREATE DATABASE ${database}`);
    const detour = await detourFor(engine, workload, sqlUrl);
    try {
      const measurement = await this.runProcess({
        engine,
        workload,
        size,
        url: detour?.url ?? sqlUrl,
        sqlUrl,
        profileSql,
        ...programs,
      });
      if (profileSql) console.table((await this.admin.query(HEAVIEST_STATEMENTS, [database])).rows);
      return measurement;
    } finally {
      await detour?.dispose();
      await this.admin.query(`DROP DATABASE ${database} WITH (FORCE)`);
    }
  }

  async close(): Promise<void> {
    await this.admin.end();
    await this.server?.dispose();
  }

  private async runProcess(trial: Trial): Promise<Measurement> {
    const { engine, workload } = trial;
    const profiles = join(PROFILES, `${workload.name}-${engine}`);
    const flags = ['--no-deprecation', ...(this.profile ? ['--cpu-prof', `--cpu-prof-dir=${profiles}`] : [])];
    const child = forkProgram(await runnable('trial/main.ts'), trial, flags);
    const timeout = setTimeout(
      () => child.kill('SIGKILL'),
      TIMEOUT_MS * ('clutter' in workload.method ? 10 : 1),
    );
    try {
      const [measurement] = await Promise.all([
        receive<Measurement>(child, 'measurement'),
        once(child, 'exit'),
      ]);
      if (this.profile) console.log(`CPU profiles are in ${profiles}`);
      return measurement;
    } finally {
      clearTimeout(timeout);
    }
  }
}

function runnable(file: string): Promise<string> {
  return bundleFixture(join(import.meta.dirname, file));
}

/** What the engine connects to, when that is not the database itself. */
async function detourFor(engine: EngineName, { delayMs }: Workload, url: string) {
  if (engine === 'bullmq-redis') return startRedis();
  return delayMs ? DatabaseProxy.start(url, delayMs) : undefined;
}
