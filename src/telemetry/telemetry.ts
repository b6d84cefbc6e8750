import type { Engine } from '../../lib/engine.js';
import type { EngineLogger, Propagator } from '../../lib/options.js';
import { messageOf } from '../../lib/values/text.js';
import { recordMetrics } from './metrics.js';
import { tracePropagator } from './tracing.js';

const SCOPE = 'nestjs-cyclone';
/** Where every 1.x copy of @opentelemetry/api keeps the registered providers. */
const PROVIDERS = Symbol.for('opentelemetry.js.api.1');

export interface Telemetry {
  readonly propagators: readonly Propagator[];
  /** Starts the engine's metrics, and gives the function that stops them. */
  observe(engine: Engine): () => void;
}

const NONE: Telemetry = { propagators: [], observe: () => () => {} };

/** Joins the providers that the app has registered by now. Without one, not even the API is loaded. */
export async function findTelemetry(logger: EngineLogger): Promise<Telemetry> {
  const { trace, metrics } = (Reflect.get(globalThis, PROVIDERS) ?? {}) as Record<string, unknown>;
  if (!trace && !metrics) return NONE;
  try {
    const api = await import('@opentelemetry/api');
    return {
      propagators: trace ? [tracePropagator(api, api.trace.getTracer(SCOPE))] : [],
      observe: (engine) => (metrics ? recordMetrics(api.metrics.getMeter(SCOPE), engine) : () => {}),
    };
  } catch (error) {
    logger.warn(
      `OpenTelemetry is set up, but Cyclone reports nothing to it. Add @opentelemetry/api to the app's dependencies. (${messageOf(error)})`,
    );
    return NONE;
  }
}
