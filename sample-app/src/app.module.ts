import { Module } from '@nestjs/common';
import { CycloneModule } from 'nestjs-cyclone';
import { CycloneDashboardModule, localOnly } from 'nestjs-cyclone/dashboard';
import { CatalogModule } from './catalog/catalog.module.js';
import { DatabaseModule } from './database.module.js';
import { FolderDemo } from './demo/folder.demo.js';
import { OrderDemo } from './demo/order.demo.js';
import { IndexerModule } from './indexer/indexer.module.js';
import { OrdersModule } from './orders/orders.module.js';

@Module({
  imports: [
    DatabaseModule,
    // With no `database`, Cyclone uses TypeORM's. The short lease makes recovery from `kill -9` quick to watch.
    CycloneModule.forRoot({ worker: { lease: '10s' } }),
    CycloneDashboardModule.forRoot({ authorize: localOnly }),
    OrdersModule,
    CatalogModule,
    IndexerModule,
  ],
  providers: [OrderDemo, FolderDemo],
})
export class AppModule {}
