import { setTimeout as pause } from 'node:timers/promises';
import type { RetentionOptions } from 'nestjs-cyclone';
import pg from 'pg';
import { startFixture, type FixtureProcess } from '../support/fixture-process.js';
import { startPostgres, type Postgres } from '../support/postgres.js';
import { DatabaseProxy } from '../support/proxy.js';
import { RULES } from './rules.js';

export interface FleetOptions {
  seed: number;
  workers: number;
  producers: number;
  /** Steps a second from each producer, at most. */
  rate: number;
  lease: number;
  /** The directory for journals. Without one, none is kept. */
  journals?: string;
  retention?: RetentionOptions;
  vitalsEvery?: number;
}

export interface MemberOptions extends FleetOptions {
  name: string;
  role: 'worker' | 'producer';
  url: string;
}

const STOP_TIMEOUT = 60_000;
const BANK = `
  CREATE TABLE accounts (id integer PRIMARY KEY, balance integer NOT NULL);
  CREATE TABLE ledger (run_id uuid NOT NULL, kind text NOT NULL);
  INSERT INTO accounts SELECT id, ${RULES.openingBalance} FROM generate_series(0, ${RULES.accounts - 1}) id`;

/** A place in the fleet: one process after another, behind a proxy of its own. */
export class Member {
  process!: FixtureProcess;
  /** Whether a fault is being done to it. */
  busy = false;
  private lives = 0;
  private ending = false;

  constructor(
    readonly proxy: DatabaseProxy,
    readonly options: MemberOptions,
    private readonly incidents: string[],
  ) {}

  async start(): Promise<void> {
    const name = `${this.options.name}.${this.lives++}`;
    const options = JSON.stringify({ ...this.options, name });
    const child = await startFixture(new URL('member.ts', import.meta.url), { NO_COLOR: '1' }, [options]);
    this.process = child;
    this.ending = false;
    void child.exited.then(({ code }) => {
      if (!this.ending || code) this.report(`${name} ended by itself, with code ${code}`);
    });
    await child.waitForLine(/^ready$/, 120_000);
  }

  async stop(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    this.ending = true;
    this.process.kill(signal);
    if (await Promise.race([this.process.exited, pause(STOP_TIMEOUT, false, { ref: false })])) return;
    this.report(`${this.options.name} was still there ${STOP_TIMEOUT} ms after ${signal}`);
    await this.stop('SIGKILL');
  }

  private report(incident: string): void {
    this.incidents.push([incident, ...this.process.lines.slice(-30)].join('\n    '));
  }
}

/** A throwaway server with durable commits, and the processes that use it. */
export class Fleet {
  readonly members: Member[] = [];
  /** Processes that crashed or would not stop. */
  readonly incidents: string[] = [];
  /** The harness's own way to the database, past the proxies. */
  readonly pool: pg.Pool;
  private readonly abandon = () => this.members.forEach((member) => member.process?.kill('SIGKILL'));

  private constructor(
    readonly server: Postgres,
    readonly options: FleetOptions,
  ) {
    this.pool = new pg.Pool({ connectionString: server.url }).on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
    process.once('exit', this.abandon);
  }

  static async start(options: FleetOptions): Promise<Fleet> {
    // A small log keeps each crash recovery short.
    const server = await startPostgres({ settings: { max_connections: 300, max_wal_size: '256MB' } });
    const fleet = new Fleet(server, options);
    await fleet.pool.query(BANK);
    for (const role of ['worker', 'producer'] as const) {
      for (let index = 0; index < options[`${role}s`]; index++) {
        const proxy = await DatabaseProxy.start(server.url);
        const name = `${options.seed}-${role}-${index}`;
        fleet.members.push(new Member(proxy, { ...options, name, role, url: proxy.url }, fleet.incidents));
      }
      await Promise.all(fleet.withRole(role).map((member) => member.start()));
    }
    return fleet;
  }

  withRole(role: MemberOptions['role']): Member[] {
    return this.members.filter((member) => member.options.role === role);
  }

  async number(query: string): Promise<number> {
    const { rows } = await this.pool.query({ text: query, rowMode: 'array' });
    return Number(rows[0]![0]);
  }

  async dispose(): Promise<void> {
    for (const member of this.members) {
      await member.stop('SIGKILL');
      await member.proxy.dispose();
    }
    await this.pool.end();
    await this.server.dispose();
    process.off('exit', this.abandon);
  }
}
