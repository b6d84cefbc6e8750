import { Module } from '@nestjs/common';
import { CycloneModule } from 'nestjs-cyclone';
import { CycloneDashboardModule, localOnly } from 'nestjs-cyclone/dashboard';
import { Checkout, Prices, Shop } from './checkout.js';
import { databaseModules } from './database.js';

@Module({
  imports: [
    ...databaseModules,
    CycloneModule.forRoot(),
    CycloneDashboardModule.forRoot({ authorize: localOnly }),
  ],
  providers: [Checkout, Prices, Shop],
})
export class AppModule {}
