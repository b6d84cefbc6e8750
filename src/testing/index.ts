export { CycloneTester, type EnqueuedRun, type StubInput } from './cyclone-tester.js';
export { CycloneTestingModule } from './cyclone-testing.module.js';
export type { StepStub } from './interceptions.js';
export type { ContextOverrides } from './run-alone.js';
export { sharedDatabase } from './shared-database.js';
