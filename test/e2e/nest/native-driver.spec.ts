import { TypeOrmModule } from '@nestjs/typeorm';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { PlatformTools } from 'typeorm/platform/PlatformTools.js';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { testDatabase } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';

// pg-native has to be compiled, so these stand in for it: `native` is the field by which its clients are known.
class NativeClient extends pg.Client {
  native = {};
}
class NativePool extends pg.Pool {
  constructor(config: pg.PoolConfig) {
    super({ ...config, Client: NativeClient });
  }
}
const installed = Object.defineProperties(
  {},
  {
    ...Object.getOwnPropertyDescriptors(pg),
    native: { enumerable: Object.keys(pg).includes('native'), get: () => ({ ...pg, Pool: NativePool }) },
  },
);

async function bootWith(driver: object) {
  const db = await testDatabase();
  const typeOrm = TypeOrmModule.forRoot({ type: 'postgres', extra: db.poolConfig, driver, nativeDriver: {} });
  const save = handler('save', () => 'saved', { transactional: true });
  const booted = await bootApp({ db, imports: [typeOrm], database: undefined, providers: [save] });
  const enqueueInTransaction = () =>
    booted.app.get(DataSource).transaction((tx) => booted.cyclone.enqueue('save', null, { tx }));
  return { ...booted, enqueueInTransaction };
}

describe('pg-native', () => {
  it('is refused as `tx` and for transactional steps, with the remedy', async () => {
    const { cyclone, db, logs, enqueueInTransaction } = await bootWith(installed);
    await expect(enqueueInTransaction()).rejects.toMatchObject({
      code: 'TRANSACTION',
      message: expect.stringContaining('Uninstall pg-native'),
    });
    await cyclone.enqueue('save');
    await until(() => logs.some((line) => line.includes('Uninstall pg-native')));
    await until(() => countOf(db, `cyclone_steps WHERE state = 'scheduled' AND attempt = 0`));
  });

  it('is left unused by a DataSource that is given a copy of the driver', async () => {
    const { enqueueInTransaction } = await bootWith({ ...installed });
    expect(await (await enqueueInTransaction()).result()).toBe('saved');
  });

  it('is left unused by the DataSource that Cyclone makes for transactional steps', async () => {
    const load = PlatformTools.load.bind(PlatformTools);
    const packages: Record<string, object> = { pg: installed, 'pg-native': {} };
    const spy = vi.spyOn(PlatformTools, 'load').mockImplementation((name) => packages[name] ?? load(name));
    onTestFinished(() => spy.mockRestore());
    const { cyclone } = await bootApp({
      providers: [handler('save', () => 'saved', { transactional: true })],
    });
    expect(await (await cyclone.enqueue('save')).result()).toBe('saved');
    expect(spy).toHaveBeenCalledWith('pg-native');
  });

  it('stops the boot when the environment forces it', async () => {
    vi.stubEnv('NODE_PG_FORCE_NATIVE', '1');
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(bootApp()).rejects.toMatchObject({
      code: 'CONFIGURATION',
      message: expect.stringContaining('Unset the variable'),
    });
  });
});
