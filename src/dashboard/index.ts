export {
  CycloneDashboardModule,
  type DashboardAsyncOptions,
  type DashboardMount,
  type DashboardSettings,
} from './dashboard.module.js';
export { createDashboardHandler, type DashboardHandler, type Routed } from './handler.js';
export { localOnly } from './local-only.js';
export type { Access, DashboardOptions, Redact, RedactContext } from './options.js';
