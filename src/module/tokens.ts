import { REQUEST } from '@nestjs/core';

// Registered symbols, so that the ESM and CommonJS builds agree when an app loads both.
export const ENGINE = Symbol.for('nestjs-cyclone.engine');
export const ENGINE_HOST = Symbol.for('nestjs-cyclone.engine-host');
export const MODULE_OPTIONS = Symbol.for('nestjs-cyclone.options');
export const FEATURE_WORKFLOWS = Symbol.for('nestjs-cyclone.feature-workflows');
export const ENGINE_OVERRIDE = Symbol.for('nestjs-cyclone.engine-override');

/**
 * Injects the running attempt's `StepContext`, which makes the provider request-scoped.
 *
 * @example
 * constructor(@Inject(STEP_CONTEXT) private readonly step: StepContext) {}
 */
export const STEP_CONTEXT = REQUEST;
