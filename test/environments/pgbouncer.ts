import { spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { freePort } from '../support/free-port.js';
import { unprivileged, type Postgres } from '../support/postgres.js';
import { until } from '../support/until.js';

/** Puts PgBouncer, in transaction mode, in front of a server until this process ends. Gives its address. */
export async function startPgBouncer(server: Postgres): Promise<string> {
  const port = await freePort();
  const file = join(server.dataDir, 'pgbouncer.ini');
  await writeFile(
    file,
    `[databases]
postgres = host=127.0.0.1 port=${server.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 100
max_client_conn = 900
; Each transaction gets another backend, so anything that relies on a session fails.
server_round_robin = 1
`,
  );
  const env = { PATH: [process.env.PATH, '/usr/sbin'].join(delimiter) };
  const pooler = spawn('pgbouncer', [file], { ...unprivileged, env, stdio: 'ignore' });
  pooler.once('error', (cause) => {
    throw new Error('PgBouncer did not start. Install it, as with `apt-get install pgbouncer`.', { cause });
  });
  process.once('exit', () => pooler.kill());

  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const answers = async () => {
    const client = new pg.Client(url);
    return client.connect().then(
      () => client.end().then(() => true),
      () => false,
    );
  };
  await until(answers, { message: 'PgBouncer to accept connections' });
  return url;
}
