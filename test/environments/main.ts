// Runs the end-to-end suite in another environment: npm run test:in -- <environment> [vitest arguments]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import pg from 'pg';
import { SUITE_SETTINGS } from '../support/global-setup.js';
import { startPostgres, type PostgresOptions } from '../support/postgres.js';
import { HOSTILE_SETTINGS } from './hostile-host.js';
import { startPgBouncer } from './pgbouncer.js';
import { binariesOf } from './postgres-version.js';

const start = ({ bin, settings }: PostgresOptions = {}) =>
  startPostgres({ bin, settings: { ...SUITE_SETTINGS, ...settings } });

async function onVersion(major: number) {
  const bin = binariesOf(major);
  return { PG_BIN: bin, DATABASE_URL: (await start({ bin })).url };
}

/** Each starts what it needs, which ends with this process, and gives the suite's variables. */
const ENVIRONMENTS: Record<string, () => Promise<NodeJS.ProcessEnv>> = {
  async pgbouncer() {
    return { DATABASE_URL: await startPgBouncer(await start()), CYCLONE_TEST_POOLED: '1' };
  },
  async 'pgbouncer-listen'() {
    const server = await start();
    const pooled = await startPgBouncer(server);
    return { DATABASE_URL: pooled, CYCLONE_TEST_POOLED: '1', CYCLONE_TEST_LISTEN_URL: server.url };
  },
  async 'hostile-host'() {
    const { url } = await start({ settings: HOSTILE_SETTINGS });
    return { DATABASE_URL: url, CYCLONE_TEST_HOSTILE: '1', TZ: 'America/St_Johns' };
  },
  async 'schema-owner'() {
    const { url } = await start();
    const admin = new pg.Client(url);
    await admin.connect();
    await admin.query(`
      CREATE ROLE app LOGIN;
      REVOKE ALL ON SCHEMA public FROM PUBLIC;
      REVOKE ALL ON DATABASE postgres FROM PUBLIC;
      GRANT CONNECT ON DATABASE postgres TO app`);
    await admin.end();
    return { DATABASE_URL: url.replace('//postgres@', '//app@'), CYCLONE_TEST_ADMIN_URL: url };
  },
  'postgres-14': () => onVersion(14),
  'postgres-18': () => onVersion(18),
};

const [name = '', ...rest] = process.argv.slice(2);
const prepare = ENVIRONMENTS[name];
if (!prepare) {
  console.error(`Name an environment: ${Object.keys(ENVIRONMENTS).join(', ')}.`);
  process.exit(2);
}
const env = { ...process.env, ...(await prepare()) };
const flags = ['run', '--typecheck.enabled=false', ...(rest.length > 0 ? rest : ['test/e2e'])];
const suite = spawn(process.execPath, ['node_modules/vitest/vitest.mjs', ...flags], {
  env,
  stdio: 'inherit',
});
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => suite.kill(signal));
const [code] = await once(suite, 'exit');
process.exit(code ?? 1);
