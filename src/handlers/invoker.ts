import type { Type } from '@nestjs/common';
import { ContextIdFactory, type ContextId } from '@nestjs/core';
import { STATIC_CONTEXT } from '@nestjs/core/injector/constants.js';
import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';
import { ConfigurationError } from '../../lib/values/errors.js';
import type { StepContext } from '../../lib/graph/step-context.js';
import type { Handler } from '../../lib/registry/handler.js';
import { isSingleton, moduleRefOf, type HostedProvider } from '../module/providers.js';
import type { EnhancerResolver, Enhancers } from './enhancers.js';

type Invoke = Handler['invoke'];

/** How to call one method of a provider. A singleton with no enhancers costs one method call. */
export function createInvoker(hosted: HostedProvider, method: string | symbol, enhancers: Enhancers): Invoke {
  const bind = (instance: unknown, contextId: ContextId): Invoke => {
    const target = instance as Record<string | symbol, Invoke>;
    const call: Invoke = (input, ctx) => target[method]!(input, ctx);
    if (enhancers.isEmpty) return call;
    const resolve = enhancerResolver(hosted, contextId);
    return (input, ctx) => enhancers.run(input, ctx, resolve, (piped) => call(piped, ctx));
  };

  const { host, provider } = hosted;
  if (isSingleton(provider)) return bind(provider.instance, STATIC_CONTEXT);

  const moduleRef = moduleRefOf(host);
  return async (input, ctx) => {
    const contextId = openScope(hosted, ctx);
    const instance: unknown = await moduleRef.resolve(provider.token, contextId, { strict: true });
    return bind(instance, contextId)(input, ctx);
  };
}

/** Opens a request scope whose request is the attempt's context, the way Nest's router does for HTTP. */
function openScope({ host, provider }: HostedProvider, ctx: StepContext): ContextId {
  const contextId = ContextIdFactory.getByRequest(ctx);
  Object.defineProperty(ctx, REQUEST_CONTEXT_ID, { value: contextId });
  const request = provider.isDependencyTreeDurable()
    ? (contextId.payload ?? ctx)
    : Object.assign(ctx, contextId.payload);
  moduleRefOf(host).registerRequestByContextId(request, contextId);
  return contextId;
}

function enhancerResolver({ host, provider }: HostedProvider, contextId: ContextId): EnhancerResolver {
  return (type: Type) => {
    const enhancer = host.injectables.get(type);
    if (!enhancer) {
      throw new ConfigurationError(
        `Nest made no ${type.name} for ${String(provider.name)}. List the handler's class in \`providers\`, or give the decorator an instance.`,
      );
    }
    if (isSingleton(enhancer)) return enhancer.instance;

    const isTreeDurable = !enhancer.isTransient && enhancer.isDependencyTreeDurable();
    const scope = contextId.getParent?.({ token: enhancer.token, isTreeDurable }) ?? contextId;
    return enhancer.getInstanceByContextId(scope, provider.id).instance;
  };
}
