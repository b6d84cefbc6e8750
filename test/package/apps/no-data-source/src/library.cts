// A CommonJS library inside an ESM app. Its imports get the CommonJS build.
import common = require('@nestjs/common');
import cyclone = require('nestjs-cyclone');

@common.Injectable()
class Doubler {
  constructor(readonly client: cyclone.CycloneClient) {}

  @cyclone.Step('double')
  double(value: number): number {
    if (value < 0) throw new cyclone.NonRetryableError('Negative');
    return value * 2;
  }
}

const Twice = cyclone.defineWorkflow('twice', (w: cyclone.WorkflowBuilder<number>) => {
  const double = cyclone.stepOf(Doubler, 'double');
  return w.step('second', double, w.step('first', double, w.input));
});

export = { Doubler, Twice, cyclone };
