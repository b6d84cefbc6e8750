import { setTimeout as pause } from 'node:timers/promises';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import pg from 'pg';
import { CycloneModule, Step } from '../../../src/index.js';

const { DATABASE_URL: database, SCHEMA: schema } = process.env;
const pool = new pg.Pool({ connectionString: database, max: 4 });

/** Writes down when it ran, by the database's clock. It stays until the test lets go of its key. */
async function visit(budget: string, n: number): Promise<void> {
  const { rows } = await pool.query(
    `INSERT INTO ${schema}.visits (budget, n, pid) VALUES ($1, $2, $3) RETURNING id`,
    [budget, n, process.pid],
  );
  while ((await pool.query(`SELECT FROM ${schema}.holds`)).rowCount) await pause(50);
  // Where the default is SERIALIZABLE, visits that end together would abort each other.
  await pool.query(`BEGIN ISOLATION LEVEL READ COMMITTED;
    UPDATE ${schema}.visits SET ended = clock_timestamp() WHERE id = ${rows[0].id}; COMMIT`);
}

type Input = { key: string; n: number };

class Steps {
  @Step('overall', { concurrency: { limit: 5 } })
  overall({ n }: Input) {
    return visit('overall', n);
  }

  @Step('keyed', { concurrency: { limit: 2, key: 'key' } })
  keyed({ key, n }: Input) {
    return visit(`keyed ${key}`, n);
  }

  @Step('rated', { rateLimit: { limit: 7, per: '1h' } })
  rated({ n }: Input) {
    return visit('rated', n);
  }

  @Step('ordered')
  ordered({ key, n }: Input) {
    return visit(`ordered ${key}`, n);
  }
}

@Module({
  imports: [CycloneModule.forRoot({ database, schema, worker: { concurrency: 8, lease: '2s' } })],
  providers: [Steps],
})
class WorkerModule {}

void NestFactory.createApplicationContext(WorkerModule, { logger: false }).then(() => console.log('ready'));
