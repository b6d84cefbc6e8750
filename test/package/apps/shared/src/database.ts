import { TypeOrmModule } from '@nestjs/typeorm';
import { CycloneRun, CycloneStep } from 'nestjs-cyclone/typeorm';

export const databaseModules = [
  TypeOrmModule.forRoot({
    type: 'postgres',
    url: process.env.DATABASE_URL,
    entities: [CycloneRun, CycloneStep],
  }),
];
