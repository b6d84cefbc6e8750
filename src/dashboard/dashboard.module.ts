import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  All,
  Controller,
  Inject,
  Logger,
  Module,
  Req,
  Res,
  UseGuards,
  VERSION_NEUTRAL,
  type CanActivate,
  type DynamicModule,
  type FactoryProvider,
  type NestModule,
  type Type,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { Engine } from '../../lib/engine.js';
import { checkOptions } from '../../lib/values/limits.js';
import { ENGINE } from '../module/tokens.js';
import { createDashboardHandler, type DashboardHandler } from './handler.js';
import type { DashboardOptions } from './options.js';

const HANDLER = Symbol('dashboard handler');
const CONTROLLER = Symbol('dashboard controller');
const ASYNC_OPTIONS = ['path', 'guards', 'decorators', 'imports', 'inject', 'useFactory'];

/** What Nest must know before it makes any provider. */
export interface DashboardMount {
  /** Below the app's global prefix. The default is `'cyclone'`. */
  readonly path?: string;
  /** They protect the page and its API alike, after the app's global guards. */
  readonly guards?: readonly (CanActivate | Type<CanActivate>)[];
  /** For the dashboard's controller, where your guards read metadata: `[Roles('admin')]`. */
  readonly decorators?: readonly ClassDecorator[];
  /** Modules that provide what the guards, or `useFactory`, inject. */
  readonly imports?: DynamicModule['imports'];
}

/** `authorize` is given Express's or Fastify's request. It may be left out where there are guards. */
export type DashboardSettings<Request> = Partial<DashboardOptions<Request>>;

export interface DashboardAsyncOptions<Request> extends DashboardMount {
  readonly inject?: FactoryProvider['inject'];
  readonly useFactory: (...args: never[]) => DashboardSettings<Request> | Promise<DashboardSettings<Request>>;
}

/**
 * Serves the dashboard from the app's own HTTP server. The boot fails unless it has `guards` or `authorize`.
 *
 * @example
 * @Module({ imports: [CycloneModule.forRoot(), CycloneDashboardModule.forRoot({ guards: [AdminGuard] })] })
 * export class AppModule {}
 */
@Module({})
export class CycloneDashboardModule implements NestModule {
  /** @internal */
  constructor(
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
    @Inject(CONTROLLER) private readonly controller: Type,
  ) {}

  static forRoot<Request = IncomingMessage>(
    options: DashboardMount & DashboardSettings<Request>,
  ): DynamicModule {
    const { path, guards, decorators, imports, ...settings } = { ...options };
    return this.forRootAsync({ path, guards, decorators, imports, useFactory: () => settings });
  }

  /** `forRoot`, with `authorize`, `readOnly` and `redact` from other providers. */
  static forRootAsync<Request = IncomingMessage>(options: DashboardAsyncOptions<Request>): DynamicModule {
    checkOptions(options, ASYNC_OPTIONS, 'CycloneDashboardModule.forRootAsync');
    const handler: FactoryProvider<DashboardHandler<Request>> = {
      provide: HANDLER,
      inject: [ENGINE, ...(options.inject ?? [])],
      async useFactory(engine: Engine, ...injected: unknown[]) {
        const settings = await options.useFactory(...(injected as never[]));
        const logger = new Logger('CycloneDashboard');
        return createDashboardHandler(engine.client, {
          onError: (error) => logger.error(error instanceof Error ? error.stack : error),
          ...settings,
          authorize: settings.authorize ?? (options.guards?.length ? () => true : undefined!),
        });
      },
    };
    const controller = controllerFor(options);
    return {
      module: CycloneDashboardModule,
      imports: options.imports,
      controllers: [controller],
      providers: [handler, { provide: CONTROLLER, useValue: controller }],
    };
  }

  /**
   * Nest calls this once the framework is known, and before it reads routes. On Fastify only a wildcard matches the
   * address with a trailing slash, and Express spells wildcards otherwise.
   */
  configure(): void {
    if (this.host.httpAdapter.getType() !== 'fastify') return;
    const prototype = this.controller.prototype as object;
    All(['', '*'])(prototype, 'serve', Object.getOwnPropertyDescriptor(prototype, 'serve')!);
  }
}

/** Express extends Node's objects; Fastify wraps them. */
type Framed<Raw> = Raw & { readonly raw?: Raw };
type FramedRequest = Framed<IncomingMessage> & {
  readonly params: { file?: string; route?: string; '*'?: string };
};
type FramedResponse = Framed<ServerResponse> & { hijack?(): void };

/** A class for each mount, since a path and guards are metadata of the class. */
function controllerFor({ path = 'cyclone', guards = [], decorators = [] }: DashboardMount): Type {
  @Controller({ path, version: VERSION_NEUTRAL })
  @UseGuards(...guards)
  class CycloneDashboardController {
    constructor(@Inject(HANDLER) private readonly handler: DashboardHandler<unknown>) {}

    @All(['', ':file', 'api/:route'])
    serve(@Req() request: FramedRequest, @Res() response: FramedResponse): Promise<void> {
      const { '*': rest = '', file = rest, route } = request.params;
      response.hijack?.();
      const routed = { request, path: route === undefined ? file : `api/${route}` };
      return this.handler(request.raw ?? request, response.raw ?? response, routed);
    }
  }
  for (const decorate of decorators) decorate(CycloneDashboardController);
  return CycloneDashboardController;
}
