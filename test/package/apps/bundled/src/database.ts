import { TypeOrmModule } from '@nestjs/typeorm';
import pg from 'pg';

// With no DATABASE_URL to fall back on, Cyclone has to find this DataSource, whose class has lost its name.
export const databaseModules = [
  TypeOrmModule.forRoot({ type: 'postgres', driver: pg, url: process.env.SHOP_DATABASE }),
];
