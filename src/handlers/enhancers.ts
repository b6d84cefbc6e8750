import { AsyncResource } from 'node:async_hooks';
import {
  HttpException,
  type CanActivate,
  type ExceptionFilter,
  type ExecutionContext,
  type NestInterceptor,
  type PipeTransform,
  type Type,
} from '@nestjs/common';
import {
  EXCEPTION_FILTERS_METADATA,
  FILTER_CATCH_EXCEPTIONS,
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  PARAMTYPES_METADATA,
  PIPES_METADATA,
} from '@nestjs/common/constants.js';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { defer, isObservable, lastValueFrom, mergeAll, of, type Observable } from 'rxjs';
import { CycloneError } from '../../lib/values/errors.js';
import type { StepContext } from '../../lib/graph/step-context.js';

/** Gives the instance of an enhancer that a decorator named by its class. */
export type EnhancerResolver = (type: Type) => unknown;

type Bound<Enhancer> = Enhancer | Type<Enhancer>;

/**
 * The guards, interceptors, pipes and filters on a handler and its class, run in Nest's order.
 * Nest's own ExternalContextCreator does not fit: it adds the app's global HTTP enhancers, takes a
 * filter's return value for a success, and logs each error whole, payload included.
 */
export class Enhancers {
  private readonly method: () => unknown;
  private readonly guards: Bound<CanActivate>[];
  private readonly interceptors: Bound<NestInterceptor>[];
  private readonly pipes: Bound<PipeTransform>[];
  private readonly filters: Bound<ExceptionFilter>[];
  private readonly parameterTypes: Type[] | undefined;

  constructor(
    private readonly type: Type,
    methodName: string | symbol,
  ) {
    const prototype = type.prototype as object;
    this.method = Reflect.get(prototype, methodName) as () => unknown;
    this.guards = this.read(GUARDS_METADATA);
    this.interceptors = this.read(INTERCEPTORS_METADATA);
    this.pipes = this.read(PIPES_METADATA);
    this.filters = this.read<ExceptionFilter>(EXCEPTION_FILTERS_METADATA).reverse();
    this.parameterTypes = Reflect.getMetadata(PARAMTYPES_METADATA, prototype, methodName);
  }

  get isEmpty(): boolean {
    return [this.guards, this.interceptors, this.pipes, this.filters].every((list) => list.length === 0);
  }

  /** TypeScript records parameter types only for a decorated method, and ValidationPipe needs them. */
  get hasPipesWithoutInputType(): boolean {
    return this.pipes.length > 0 && this.parameterTypes === undefined;
  }

  async run(
    input: unknown,
    ctx: StepContext,
    resolve: EnhancerResolver,
    handle: (input: unknown) => unknown,
  ): Promise<unknown> {
    const instances = <T>(list: Bound<T>[]): T[] =>
      list.map((bound) => (typeof bound === 'function' ? resolve(bound as Type) : bound) as T);
    const context = new ExecutionContextHost([input, ctx], this.type, this.method);
    context.setType('cyclone');
    try {
      await checkGuards(instances(this.guards), context);
      return await intercept(instances(this.interceptors), context, async () =>
        handle(await transform(instances(this.pipes), input, this.parameterTypes?.[0])),
      );
    } catch (error) {
      const filter = instances(this.filters).find((candidate) => catches(candidate, error));
      // A filter may throw another error. Whatever it returns, the attempt has failed.
      // oxlint-disable-next-line promise/valid-params -- a filter is no promise
      await settle(filter?.catch(error, context));
      throw error;
    }
  }

  private read<Enhancer>(key: string): Bound<Enhancer>[] {
    return [this.type, this.method].flatMap(
      (target) => (Reflect.getMetadata(key, target) as Bound<Enhancer>[] | undefined) ?? [],
    );
  }
}

async function settle(result: unknown): Promise<unknown> {
  const value = await result;
  return isObservable(value) ? lastValueFrom(value, { defaultValue: undefined }) : value;
}

async function checkGuards(guards: CanActivate[], context: ExecutionContext): Promise<void> {
  for (const guard of guards) {
    if (await settle(guard.canActivate(context))) continue;
    throw new CycloneError(
      'GUARD_REFUSED',
      `${guard.constructor.name} refused this attempt. To stop the retries too, throw NonRetryableError from the guard.`,
    );
  }
}

function intercept(
  interceptors: NestInterceptor[],
  context: ExecutionContext,
  handle: () => Promise<unknown>,
): Promise<unknown> {
  if (interceptors.length === 0) return handle();
  const enter = async (depth: number): Promise<Observable<unknown>> => {
    const interceptor = interceptors[depth];
    if (!interceptor) return of(await handle());
    return interceptor.intercept(context, { handle: () => streamFrom(depth + 1) });
  };
  // Bound, so that an interceptor may call `handle()` inside an AsyncLocalStorage and subscribe outside it.
  const streamFrom = (depth: number): Observable<unknown> =>
    defer(AsyncResource.bind(() => enter(depth))).pipe(mergeAll());
  return lastValueFrom(streamFrom(0));
}

async function transform(pipes: PipeTransform[], input: unknown, metatype?: Type): Promise<unknown> {
  let value = input;
  for (const pipe of pipes) {
    try {
      value = await pipe.transform(value, { type: 'body', metatype });
    } catch (error) {
      throw withReasons(error);
    }
  }
  return value;
}

/** ValidationPipe's message is "Bad Request Exception": the fields are only in its HTTP response. */
function withReasons(error: unknown): unknown {
  if (error instanceof HttpException) {
    const { message } = error.getResponse() as { message?: unknown };
    if (Array.isArray(message)) error.message = `The input is not valid: ${message.join('; ')}`;
  }
  return error;
}

function catches(filter: ExceptionFilter, error: unknown): boolean {
  const types =
    (Reflect.getMetadata(FILTER_CATCH_EXCEPTIONS, filter.constructor) as Type[] | undefined) ?? [];
  return types.length === 0 || types.some((type) => error instanceof type);
}
