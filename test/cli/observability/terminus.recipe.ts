import { Controller, Get, Module } from '@nestjs/common';
import { HealthCheckService, HealthIndicatorService, TerminusModule } from '@nestjs/terminus';
import { CycloneClient } from 'nestjs-cyclone';

@Controller('health')
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly cyclone: CycloneClient,
  ) {}

  @Get()
  check() {
    return this.health.check([
      async () => {
        const { status, problems } = await this.cyclone.health();
        const indicator = this.indicators.check('cyclone');
        return status === 'down' ? indicator.down({ problems }) : indicator.up({ problems });
      },
    ]);
  }
}

@Module({ imports: [TerminusModule], controllers: [HealthController] })
export class HealthModule {}
