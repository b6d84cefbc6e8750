import { Injectable, Module, type ModuleMetadata } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { Test } from '@nestjs/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  CycloneClient,
  CycloneModule,
  defineStep,
  defineWorkflow,
  ProducerOnlyError,
  Step,
  stepOf,
  Workflow,
  type StepContext,
  type WorkflowBuilder,
} from '../../../src/index.js';
import { announceClass } from '../../../src/module/class-aliases.js';
import { setInspecting } from '../../../src/module/inspection.js';
import { bootApp, handler } from '../../support/app.js';
import { testDatabase } from '../../support/database.js';

const Double = defineStep<number, number>('double');
const doubler = () => handler(Double, (n) => n * 2);

async function boot(metadata: ModuleMetadata) {
  const app = await Test.createTestingModule(metadata).compile();
  onTestFinished(() => app.close());
  return app.init();
}

describe('discovery', () => {
  it('serves methods, classes, declarations, inherited steps and workflows of both forms', async () => {
    class Base {
      @Step('greet') greet(name: string) {
        return `hello ${name}`;
      }
    }
    @Injectable()
    class Words extends Base {
      readonly mark = '!';
      @Step('shout', { version: 2 }) shout(text: string) {
        return text.toUpperCase() + this.mark;
      }
    }
    @Step('count')
    class Count {
      constructor(private readonly words: Words) {}
      execute(text: string) {
        return text.split(this.words.mark).length;
      }
    }
    const Quadruple = defineWorkflow('quadruple', (w: WorkflowBuilder<number>) =>
      w.step('b', Double, w.step('a', Double, w.input)),
    );
    @Workflow()
    class Loud {
      constructor(private readonly words: Words) {}
      define(w: WorkflowBuilder<void>) {
        return w.step('shout', stepOf(Words, 'shout'), `a${this.words.mark}`);
      }
    }
    const { cyclone } = await bootApp({ providers: [Words, Count, Loud, doubler()], workflows: [Quadruple] });

    const runs = await Promise.all([
      cyclone.enqueue(stepOf(Words, 'greet'), 'you'),
      cyclone.enqueue('shout@v2', 'hey'),
      cyclone.enqueue(Count, 'a!b'),
      cyclone.submit(Quadruple, 3),
      cyclone.submit(Loud, undefined),
    ]);
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(['hello you', 'HEY!', 2, 12, 'A!!']);
  });

  it('finds a handler once, whichever way it is provided', async () => {
    class Made {
      @Step('made') run() {
        return 'made';
      }
    }
    class Bound {
      @Step('bound') run() {
        return 'bound';
      }
    }
    class Replaced {
      @Step('replaced') run() {
        return 'real';
      }
    }
    const { cyclone } = await bootApp({
      providers: [
        { provide: 'made', useFactory: () => new Made() },
        { provide: 'same', inject: ['made'], useFactory: (made) => made },
        { provide: 'alias', useExisting: 'made' },
        { provide: 'bound', useClass: Bound },
        { provide: Replaced, useValue: { run: () => 'fake' } },
        { provide: 'bare', useValue: Object.create(null) },
        { provide: 'null', useValue: null },
      ],
    });
    const jobs = await Promise.all(['made', 'bound', 'replaced'].map((kind) => cyclone.enqueue(kind, null)));
    expect(await Promise.all(jobs.map((job) => job.result()))).toEqual(['made', 'bound', 'fake']);
  });

  it('fails the boot on a duplicate kind, naming both providers', async () => {
    class First {
      @Step('same') one() {}
    }
    class Second {
      @Step('same') two() {}
    }
    await expect(bootApp({ providers: [First, Second] })).rejects.toThrow(
      /First\.one.*Second\.two|Second\.two.*First\.one/,
    );
  });

  it('explains a declaration that a circular import left undefined', async () => {
    expect(() => Step(undefined as never)).toThrow(/circular import/);
    await expect(bootApp({ workflows: [undefined as never] })).rejects.toThrow(/circular import/);
  });
});

describe('the root module', () => {
  it('refuses a second forRoot', async () => {
    await expect(bootApp({ imports: [CycloneModule.forRoot()] })).rejects.toThrow(
      /forRoot is imported 2 times/,
    );
  });

  it('takes step overrides from ConfigService', async () => {
    const { database, schema } = await testDatabase();
    const attempts: number[] = [];
    const app = await boot({
      imports: [
        CycloneModule.forRootAsync({
          imports: [ConfigModule.forRoot({ ignoreEnvFile: true, load: [() => ({ attempts: 2 })] })],
          inject: [ConfigService],
          useFactory: (config: ConfigService) => ({
            database,
            schema,
            steps: { flaky: { retry: { attempts: config.get('attempts'), delay: 1 } } },
          }),
        }),
      ],
      providers: [
        handler('flaky', (_, ctx: StepContext) => {
          attempts.push(ctx.attempt);
          throw new Error('down');
        }),
      ],
    });
    await expect((await app.get(CycloneClient).enqueue('flaky', null)).result()).rejects.toThrow('down');
    expect(attempts).toEqual([1, 2]);
  });

  it('takes its options from a factory class', async () => {
    const { database, schema } = await testDatabase();
    class Options {
      createCycloneOptions() {
        return { database, schema };
      }
    }
    const app = await boot({
      imports: [CycloneModule.forRootAsync({ useClass: Options })],
      providers: [doubler()],
    });
    expect(await (await app.get(CycloneClient).enqueue(Double, 2)).result()).toBe(4);
  });

  it("injects the client by the other build's class, even one loaded after forRoot", async () => {
    const { database, schema } = await testDatabase();
    const root = CycloneModule.forRoot({ database, schema });
    const Twin = Object.defineProperty(class {}, 'name', { value: 'CycloneClient' });
    announceClass('CycloneClient', Twin);
    @Module({ providers: [{ provide: 'user', inject: [Twin], useFactory: (client) => ({ client }) }] })
    class Feature {}
    const app = await boot({ imports: [root, Feature] });
    expect(app.get('user').client).toBe(app.get(CycloneClient));
  });

  it('boots with no handlers as a producer, which cannot start', async () => {
    const { cyclone, engine } = await bootApp();
    await cyclone.enqueue(Double, 1);
    await expect(cyclone.start()).rejects.toThrow(ProducerOnlyError);
    expect(engine.scanners).toEqual([]);
    await expect(bootApp({ worker: { concurrency: 2 } })).rejects.toThrow(ProducerOnlyError);
  });

  it('says how to give it a database when it has none', async () => {
    vi.stubEnv('DATABASE_URL', '');
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(boot({ imports: [CycloneModule.forRoot()] })).rejects.toThrow(/no database.*DATABASE_URL/);
  });

  it('fills the registry and writes nothing when it is only inspected', async () => {
    setInspecting(true);
    onTestFinished(() => setInspecting(false));
    const { db, engine } = await bootApp({ providers: [doubler()] });
    expect(await db.query('SELECT 1 FROM pg_tables WHERE schemaname = $1', [db.schema])).toEqual([]);
    expect(() =>
      engine.registry.addHandler({ declaration: Double, source: 'again', invoke: () => 0 }),
    ).toThrow('Handler(double)');
  });
});
