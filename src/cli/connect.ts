import type { Command } from 'commander';
import type { Engine } from '../../lib/engine.js';
import type { EngineLogger } from '../../lib/options.js';
import { ConfigurationError } from '../../lib/values/errors.js';
import { note } from './output.js';
import type { GlobalOptions } from './global-options.js';

const logger: EngineLogger = {
  log: note,
  warn: (message) => note(`warning: ${message}`),
  error: (message) => note(`error: ${message}`),
  debug: () => {},
};

/**
 * Lends `use` an engine that runs nothing and migrates nothing by itself, and closes it afterwards.
 * It is not yet open: the client's first call connects and verifies the schema.
 */
export async function withEngine<T>(command: Command, use: (engine: Engine) => Promise<T>): Promise<T> {
  const options = command.optsWithGlobals<GlobalOptions>();
  const database = databaseUrl(options);
  const { Engine } = await import('../../lib/engine.js');
  const engine = new Engine({ database, schema: options.schema, worker: false, migrate: false, logger });
  try {
    return await use(engine);
  } finally {
    await engine.close();
  }
}

export function databaseUrl({ database = process.env.DATABASE_URL }: GlobalOptions): string {
  const url = database?.trim();
  if (!url) throw new ConfigurationError('No database is given. Pass --database <url>, or set DATABASE_URL.');
  // The driver would take any other text for a database's name, and the server would repeat it, password and all.
  if (!/^(postgres(ql)?:\/\/|socket:|\/)/i.test(url)) {
    throw new ConfigurationError(
      'The database must be a URL that starts with postgres://, with special characters in its password percent-encoded.',
    );
  }
  return url;
}
