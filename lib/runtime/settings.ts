import type { PoolConfig } from 'pg';
import { readPeriod } from '../graph/step-settings.js';
import type { EngineOptions, RetentionOptions, WorkerOptions } from '../options.js';
import { isEmbedded, type EmbeddedDatabase } from '../store/connection/embedded-database.js';
import { toMilliseconds } from '../values/duration.js';
import { ConfigurationError } from '../values/errors.js';
import { checkCount, checkFlag, checkName, checkOptions, LIMITS } from '../values/limits.js';

export interface WorkerSettings {
  readonly concurrency: number;
  /** A queue's own concurrency, if it has one. Absent: every queue is served. */
  readonly queues?: ReadonlyMap<string, number | undefined>;
  readonly lease: number;
  readonly maxReclaims: number;
  readonly shutdownTimeout: number;
  readonly autoStart: boolean;
}

/** The options, checked, with defaults filled in and durations in milliseconds. */
export interface Settings {
  readonly connection: PoolConfig;
  readonly listenConnection: PoolConfig;
  readonly embedded?: EmbeddedDatabase;
  readonly migrate: boolean;
  readonly worker: WorkerSettings;
  /** Infinity is for ever. */
  readonly retention: Readonly<Record<keyof RetentionOptions, number>>;
  readonly maxPayloadBytes: number;
}

const OPTIONS = [
  'database',
  'listenDatabase',
  'schema',
  'migrate',
  'worker',
  'retention',
  'steps',
  'declare',
  'maxPayloadBytes',
  'build',
  'logger',
  'propagators',
  'ambientTransaction',
] satisfies (keyof EngineOptions)[];
const WORKER_OPTIONS = ['concurrency', 'queues', 'lease', 'maxReclaims', 'shutdownTimeout', 'autoStart'];
const RETENTION = { completed: '14d', cancelled: '14d', failed: 'forever', idempotencyKeys: '90d' };
/** PostgreSQL cuts longer identifiers without a word. */
const MAX_SCHEMA_BYTES = 63;
/** A jsonb value holds at most 256 MiB, and is larger than its text. */
const MAX_PAYLOAD_BYTES = 64 * 2 ** 20;

export function readSettings(options: EngineOptions): Settings {
  checkOptions(options, OPTIONS, 'Cyclone options');
  const { database, listenDatabase, schema, retention = {}, maxPayloadBytes = LIMITS.payloadBytes } = options;
  if (schema !== undefined && Buffer.byteLength(checkName(schema, 'schema')) > MAX_SCHEMA_BYTES) {
    throw new ConfigurationError(
      `schema is longer than PostgreSQL's limit of ${MAX_SCHEMA_BYTES} bytes. Shorten it.`,
    );
  }
  if (checkCount(maxPayloadBytes, 'maxPayloadBytes') > MAX_PAYLOAD_BYTES) {
    throw new ConfigurationError(
      `maxPayloadBytes can be at most ${MAX_PAYLOAD_BYTES}. Store larger data elsewhere.`,
    );
  }
  if (options.build !== undefined) checkName(options.build, 'build');
  checkOptions(retention, Object.keys(RETENTION), 'retention');
  const keptFor = (name: keyof RetentionOptions): number => {
    const value = retention[name] ?? RETENTION[name];
    return value === 'forever' ? Infinity : toMilliseconds(value, `retention.${name}`);
  };
  return {
    connection: connectionOf(database),
    listenConnection: connectionOf(listenDatabase ?? database),
    embedded: isEmbedded(database) ? database : undefined,
    migrate: checkFlag(options.migrate ?? true, 'migrate'),
    worker: readWorker(options.worker || {}),
    retention: {
      completed: keptFor('completed'),
      cancelled: keptFor('cancelled'),
      failed: keptFor('failed'),
      idempotencyKeys: keptFor('idempotencyKeys'),
    },
    maxPayloadBytes,
  };
}

/** The `pg` settings that reach a database. */
export function connectionOf(database: EngineOptions['database']): PoolConfig {
  if (typeof database === 'string') return { connectionString: database.trim() };
  return isEmbedded(database) ? database.poolConfig : database;
}

function readWorker(worker: WorkerOptions): WorkerSettings {
  checkOptions(worker, WORKER_OPTIONS, 'worker');
  return {
    concurrency: checkCount(worker.concurrency ?? 10, 'worker.concurrency'),
    queues: worker.queues && readQueues(worker.queues),
    lease: readPeriod(worker.lease ?? '30s', 'worker.lease'),
    maxReclaims: checkCount(worker.maxReclaims ?? 5, 'worker.maxReclaims', 0),
    shutdownTimeout: toMilliseconds(worker.shutdownTimeout ?? '25s', 'worker.shutdownTimeout'),
    autoStart: checkFlag(worker.autoStart ?? true, 'worker.autoStart'),
  };
}

function readQueues(queues: NonNullable<WorkerOptions['queues']>): Map<string, number | undefined> {
  if (Array.isArray(queues) || Object.keys(queues).length === 0) {
    throw new ConfigurationError(
      'worker.queues names the queues to serve, as in { mail: {} }. Omit it to serve all.',
    );
  }
  return new Map(
    Object.entries(queues).map(([name, queue]) => {
      const label = `worker.queues.${checkName(name, 'A name in worker.queues')}`;
      checkOptions(queue, ['concurrency'], label);
      return [
        name,
        queue.concurrency === undefined ? undefined : checkCount(queue.concurrency, `${label}.concurrency`),
      ];
    }),
  );
}
