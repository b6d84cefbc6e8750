import { Module } from '@nestjs/common';
import { TypeOrmModule, type TypeOrmModuleOptions } from '@nestjs/typeorm';
import { embedded } from 'nestjs-cyclone/embedded';

/** Where the data lives. Tests override it. */
export const CONNECTION = Symbol('connection');

function connectionFromEnvironment(): TypeOrmModuleOptions {
  const { DATABASE_URL, DATA_DIR = '.cyclone' } = process.env;
  return DATABASE_URL ? { type: 'postgres', url: DATABASE_URL } : embedded(DATA_DIR).typeOrmOptions();
}

@Module({
  imports: [
    TypeOrmModule.forRootAsync({
      extraProviders: [{ provide: CONNECTION, useFactory: connectionFromEnvironment }],
      inject: [CONNECTION],
      useFactory: (connection: TypeOrmModuleOptions) => ({
        ...connection,
        autoLoadEntities: true,
        // Fine for a sample, whose tables all start with `sample_`. A real app has migrations.
        synchronize: true,
        toRetry: () => false,
      }),
    }),
  ],
})
export class DatabaseModule {}
