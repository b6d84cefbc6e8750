import { Global, Injectable, Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { CycloneModule, Step } from 'nestjs-cyclone';
import { EntitySchema } from 'typeorm';
import { z } from 'zod';

const { APP_DATABASE, APP_SCHEMA, FIELD = 'file_id' } = process.env;
const Note = new EntitySchema({ name: 'note', columns: { id: { type: Number, primary: true } } });

@Injectable()
class Imports {
  constructor() {
    // An app may hold what keeps its process alive.
    setInterval(() => {}, 1000);
  }

  @Step('import', { input: z.object({ [FIELD]: z.string().optional() }) })
  run(): void {}
}

@Global()
@Module({})
class EagerModule {
  onModuleInit(): void {
    throw new Error('A hook of the app has run');
  }
}

@Module({
  imports: [
    EagerModule,
    TypeOrmModule.forRoot({
      type: 'postgres',
      url: APP_DATABASE,
      schema: APP_SCHEMA,
      entities: [Note],
      synchronize: true,
    }),
    CycloneModule.forRoot(),
  ],
  providers: [Imports],
})
export class AppModule {}
