import type { INestApplicationContext, LoggerService, ModuleMetadata, Type } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { onTestFinished } from 'vitest';
import type { Engine } from '../../lib/engine.js';
import type { HandlerInputOf, HandlerOutputOf } from '../../lib/graph/step.js';
import {
  CycloneClient,
  CycloneModule,
  defineStep,
  Step,
  type CycloneOptions,
  type StepDeclaration,
  type StepHandler,
  type StepOptions,
} from '../../src/index.js';
import type { FeatureWorkflow } from '../../src/module/explorer.js';
import { ENGINE } from '../../src/module/tokens.js';
import { testDatabase, type TestDatabase } from './database.js';

export interface AppOptions
  extends CycloneOptions, Pick<ModuleMetadata, 'imports' | 'providers' | 'controllers'> {
  /** `defineWorkflow` values or `@Workflow` classes. */
  workflows?: FeatureWorkflow[];
  /** Another app's database, to make this one its replica. */
  db?: TestDatabase;
}

export interface TestApp {
  app: INestApplicationContext;
  cyclone: CycloneClient;
  engine: Engine;
  db: TestDatabase;
  /** Lines such as `warn: …`. Nest has one logger a process, so apps that run together share them. */
  logs: string[];
  close: () => Promise<void>;
}

const openLogs = new Set<string[]>();

function record(level: string) {
  return (message: unknown) => openLogs.forEach((logs) => logs.push(`${level}: ${String(message)}`));
}

const logger: LoggerService = {
  log: record('log'),
  warn: record('warn'),
  error: record('error'),
  debug: record('debug'),
};

/** Boots a Nest app on a schema of its own. It is closed at the test's end. */
export async function bootApp(options: AppOptions = {}): Promise<TestApp> {
  const { imports = [], providers, controllers, workflows = [], db: given, ...cycloneOptions } = options;
  const db = given ?? (await testDatabase());
  const listenDatabase = options.database ? undefined : process.env.CYCLONE_TEST_LISTEN_URL;
  const logs: string[] = [];
  openLogs.add(logs);

  const booted: INestApplicationContext[] = [];
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= Promise.resolve(booted[0]?.close()).finally(() => openLogs.delete(logs)));
  onTestFinished(close);

  const compiled = await Test.createTestingModule({
    imports: [
      CycloneModule.forRoot({ database: db.database, schema: db.schema, listenDatabase, ...cycloneOptions }),
      CycloneModule.forFeature({ workflows }),
      ...imports,
    ],
    providers,
    controllers,
  })
    .setLogger(logger)
    .compile();
  // A failed boot closes the engine by itself, and Nest 11 would throw its error again from `close`.
  const app = await compiled.init();
  booted.push(app);
  return { app, cyclone: app.get(CycloneClient), engine: app.get<Engine>(ENGINE), db, logs, close };
}

/** A provider whose one method handles the step. `options` are laid over the declaration's own. */
export function handler<D extends StepDeclaration>(
  declaration: D,
  fn: StepHandler<HandlerInputOf<D>, HandlerOutputOf<D>>,
  options?: StepOptions,
): Type;
export function handler(name: string, fn: StepHandler<any, unknown>, options?: StepOptions): Type;
export function handler(
  step: StepDeclaration | string,
  fn: StepHandler<any, unknown>,
  options?: StepOptions,
): Type {
  const base = typeof step === 'string' ? defineStep(step) : step;
  const declaration = options ? defineStep(base.name, { ...base.options, ...options }) : base;
  @Step(declaration)
  class Handler {
    execute(...args: Parameters<typeof fn>) {
      return fn(...args);
    }
  }
  return Object.defineProperty(Handler, 'name', { value: `Handler(${declaration.kind})` });
}
