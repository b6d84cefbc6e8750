import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { constants, runInThisContext } from 'node:vm';
import type { Extension, PGlite, PGliteOptions } from '@electric-sql/pglite';
import { ConfigurationError } from '../../lib/values/errors.js';
import { lockDirectory } from './directory-lock.js';
import { split } from './protocol.js';

export interface BackendOptions {
  directory?: string;
  dump?: Blob;
}

/** A running PGlite: one PostgreSQL backend, with the lock on its directory. */
export class Backend {
  private constructor(
    private readonly pglite: PGlite,
    private readonly unlock?: () => Promise<void>,
  ) {}

  static async open({ directory, dump }: BackendOptions): Promise<Backend> {
    if (directory === undefined) return new Backend(await startPGlite({ loadDataDir: dump }));

    await mkdir(directory, { recursive: true, mode: 0o700 });
    const unlock = await lockDirectory(directory);
    try {
      const dataDir = join(directory, 'pgdata');
      if (!existsSync(dataDir)) await initialize(dataDir, dump);
      return new Backend(await startPGlite({ dataDir }), unlock);
    } catch (error) {
      await unlock();
      throw error;
    }
  }

  /** Runs protocol messages, and returns those of the reply. */
  async execute(request: Buffer): Promise<Buffer[]> {
    const chunks: Buffer[] = [];
    // Each chunk is a view of memory that the backend is about to reuse, hence the copy.
    await this.pglite.execProtocolRawStream(request, {
      onRawData: (chunk) => chunks.push(Buffer.from(chunk)),
    });
    return split(Buffer.concat(chunks));
  }

  dump(): Promise<Blob> {
    return this.pglite.dumpDataDir('none');
  }

  async close(): Promise<void> {
    try {
      await this.pglite.close();
    } finally {
      await this.unlock?.();
    }
  }
}

/** Works beside the real place and then renames, so that a kill leaves no half-made database. */
async function initialize(dataDir: string, dump?: Blob): Promise<void> {
  const draft = `${dataDir}.draft`;
  await rm(draft, { recursive: true, force: true });
  const database = await startPGlite({ dataDir: draft, loadDataDir: dump });
  await database.close();
  await rename(draft, dataDir);
}

async function startPGlite(options: PGliteOptions): Promise<PGlite> {
  return (await importPGlite()).create({ ...options, extensions: { withoutAlarms } });
}

/**
 * PostgreSQL's timeouts become Node timers, which cannot interrupt a statement, since statements run synchronously.
 * All they can do is keep the process alive, or end the one backend for idling in a transaction.
 */
const withoutAlarms: Extension = {
  name: 'without-alarms',
  setup: async (_, options) => ({
    emscriptenOpts: {
      ...options,
      instantiateWasm(imports: { env: object }, done: unknown): unknown {
        Object.assign(imports.env, { _setitimer_js: Object.assign(() => 0, { sig: 'iid' }) });
        return options.instantiateWasm(imports, done);
      },
    },
  }),
};

async function importPGlite(): Promise<typeof PGlite> {
  try {
    return (await (process.env.JEST_WORKER_ID ? importOutsideJest() : import('@electric-sql/pglite'))).PGlite;
  } catch (cause) {
    throw new ConfigurationError(
      'embedded() could not load the package @electric-sql/pglite. Add it with: npm install @electric-sql/pglite',
      { cause },
    );
  }
}

/** PGlite uses `import()`, which crashes in Jest's module loader without a Node flag, so Node's own loads it. */
function importOutsideJest(): Promise<{ PGlite: typeof PGlite }> {
  return runInThisContext(`import('@electric-sql/pglite')`, {
    filename: join(process.cwd(), 'index.js'),
    importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  }) as Promise<{ PGlite: typeof PGlite }>;
}
