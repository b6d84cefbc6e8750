import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { constants, open, realpath } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { ConfigurationError } from '../../lib/values/errors.js';

type Unlock = () => Promise<void>;

/** A restart may begin while the process before it is still closing. */
const HANDOVER_MS = 2000;

/** The flag with which `open` takes an exclusive lock on macOS and the BSDs. Node has no name for it. */
const O_EXLOCK = 0x20;

/**
 * Keeps other processes out of a directory. The lock belongs to the operating system, which frees it however
 * this process ends; a file with a process id would outlive a kill.
 */
export async function lockDirectory(directory: string): Promise<Unlock> {
  const deadline = performance.now() + HANDOVER_MS;
  do {
    try {
      return await tryLock(await realpath(directory));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code !== 'EADDRINUSE' && code !== 'EAGAIN') throw error;
    }
    await pause(50);
  } while (performance.now() < deadline);

  throw new ConfigurationError(
    `The embedded database in ${directory} is already open. Stop the other process that uses it, or move to a ` +
      'PostgreSQL server. Within one process, call embedded() once and share its value.',
  );
}

async function tryLock(directory: string): Promise<Unlock> {
  const name = `cyclone-${createHash('sha256').update(directory).digest('hex')}`;
  if (process.platform === 'linux') return holdSocketName(`\0${name}`);
  if (process.platform === 'win32') return holdSocketName(`\\\\.\\pipe\\${name}`);
  const file = await open(join(directory, 'lock'), constants.O_CREAT | constants.O_NONBLOCK | O_EXLOCK);
  return () => file.close();
}

async function holdSocketName(path: string): Promise<Unlock> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen({ path, exclusive: true }).unref(), 'listening');
  return async () => {
    await once(server.close(), 'close');
  };
}
