import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import pg from 'pg';
import { bundle } from '../../scripts/bundle.js';
import { bundleFixture } from '../support/fixture-process.js';
import { startPostgres, type Postgres } from '../support/postgres.js';
import { DatabaseProxy } from '../support/proxy.js';
import { buildPackage } from './built-package.js';
import type { EngineName } from './engine.js';
import { layDownCrowd, type Crowd } from './operators/crowd.js';
import { timeCommand, timeRoute } from './operators/reads.js';
import type { Options } from './options.js';
import { startRedis } from './redis.js';
import { forkProgram, receive } from './trial/program.js';
import type { Measurement, Trial } from './trial/trial.js';
import type { Workload } from './workloads/workload.js';

const SETTINGS = {
  fsync: 'on',
  synchronous_commit: 'on',
  shared_buffers: '1GB',
  max_wal_size: '4GB',
  min_wal_size: '2GB',
  max_connections: 300,
};
/** A new server has yet to touch its buffers and to make its WAL files, which would slow the first trials. */
const WARM_UP = `
  CREATE TABLE warm_up (filler text);
  INSERT INTO warm_up SELECT repeat('x', 1900) FROM generate_series(1, 500000);
  DROP TABLE warm_up`;
const PROFILES = '.cyclone/profiles';

/** A trial still running after this long has lost a job. One that first lays down clutter gets ten times more. */
const TIMEOUT_MS = 120_000;

const HEAVIEST_STATEMENTS = `
  SELECT calls::int, round(total_exec_time)::int AS ms, rows::int, round(wal_bytes / 1000)::int AS "WAL kB",
         left(regexp_replace(query, '\\s+', ' ', 'g'), 110) AS statement
  FROM pg_stat_statements WHERE dbid = (SELECT oid FROM pg_database WHERE datname = $1)
  ORDER BY total_exec_time DESC LIMIT 10`;

/** Gives each trial a process and, unless it is crowded, a fresh database of its own, on one server. */
export class Laboratory {
  private crowdUrl?: string;
  private crowd?: Promise<Crowd>;

  private constructor(
    private readonly url: string,
    private readonly admin: pg.Client,
    private readonly options: Options,
    private readonly server?: Postgres,
  ) {}

  /** Uses the server of `DATABASE_URL`, which must allow CREATE DATABASE, or else starts one. */
  static async open(options: Options): Promise<Laboratory> {
    const { profile } = options;
    const settings = { ...SETTINGS, ...(profile && { shared_preload_libraries: 'pg_stat_statements' }) };
    const server = process.env.DATABASE_URL ? undefined : await startPostgres({ settings });
    const url = server?.url ?? process.env.DATABASE_URL!;
    const admin = new pg.Client(url);
    await admin.connect();
    if (profile && server) await admin.query('CREATE EXTENSION pg_stat_statements');
    if (server) await admin.query(WARM_UP).then(() => admin.query('CHECKPOINT'));
    return new Laboratory(url, admin, options, server);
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
    const { method } = workload;
    if (method.type === 'route') return { value: await timeRoute(method.path, await this.crowded()) };
    if (method.type === 'command') return { value: timeCommand(method.line, await this.crowded()) };
    if (workload.crowded) return this.runIn((await this.crowded()).url, engine, workload, size);
    const url = await this.createDatabase();
    return this.runIn(url, engine, workload, size).finally(() => this.dropDatabase(url));
  }

  async close(): Promise<void> {
    if (this.crowdUrl) await this.dropDatabase(this.crowdUrl);
    await this.admin.end();
    await this.server?.dispose();
  }

  private crowded(): Promise<Crowd> {
    return (this.crowd ??= buildPackage().then(async () => {
      console.error('Laying down the history and the backlog');
      this.crowdUrl = await this.createDatabase();
      return layDownCrowd(this.crowdUrl, this.options.scale);
    }));
  }

  private async createDatabase(): Promise<string> {
    const database = `cyclone_bench_${randomBytes(6).toString('hex')}`;
    await this.admin.query(`CREATE DATABASE ${database}`);
    return Object.assign(new URL(this.url), { pathname: database }).href;
  }

  private async dropDatabase(url: string): Promise<void> {
    await this.admin.query(`DROP DATABASE ${databaseOf(url)} WITH (FORCE)`);
  }

  private async runIn(
    sqlUrl: string,
    engine: EngineName,
    workload: Workload,
    size: number,
  ): Promise<Measurement> {
    const prepare = workload.method.type === 'footprint' ? runnableOnPackage : runnable;
    const programs = {
      adapter: await prepare(`engines/${engine}.ts`),
      workerProgram: await prepare('trial/worker-main.ts'),
    };
    const profileSql = this.options.profile && this.server !== undefined;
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
      if (profileSql) console.table((await this.admin.query(HEAVIEST_STATEMENTS, [databaseOf(sqlUrl)])).rows);
      return measurement;
    } finally {
      await detour?.dispose();
    }
  }

  private async runProcess(trial: Trial): Promise<Measurement> {
    const { engine, workload } = trial;
    const profiles = join(PROFILES, `${workload.name}-${engine}`);
    const flags = [
      '--no-deprecation',
      ...(this.options.profile ? ['--cpu-prof', `--cpu-prof-dir=${profiles}`] : []),
    ];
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
      if (this.options.profile) console.log(`CPU profiles are in ${profiles}`);
      return measurement;
    } finally {
      clearTimeout(timeout);
    }
  }
}

function runnable(file: string): Promise<string> {
  return bundleFixture(join(import.meta.dirname, file));
}

async function runnableOnPackage(file: string): Promise<string> {
  await buildPackage();
  return bundle(join(import.meta.dirname, file), { built: true });
}

function databaseOf(url: string): string {
  return new URL(url).pathname.slice(1);
}

/** What the engine connects to, when that is not the database itself. */
async function detourFor(engine: EngineName, { delayMs }: Workload, url: string) {
  if (engine === 'bullmq-redis') return startRedis();
  return delayMs ? DatabaseProxy.start(url, delayMs) : undefined;
}
