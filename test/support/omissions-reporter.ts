import type { Reporter, TestModule, Vitest } from 'vitest/node';

/** Names the tests that a run left out. With `CYCLONE_TEST_ALL=1`, leaving one out fails the run. */
export class OmissionsReporter implements Reporter {
  private vitest!: Vitest;

  onInit(vitest: Vitest) {
    this.vitest = vitest;
  }

  onTestRunEnd(modules: readonly TestModule[]) {
    if (this.vitest.config.testNamePattern) return;
    const omitted = modules
      .flatMap((module) => [...module.children.allTests('skipped')])
      .filter((test) => test.module.state() !== 'failed');
    if (omitted.length === 0) return;

    const suites = new Set(
      omitted.map(({ module, parent, name }) => {
        return `  ${module.relativeModuleId} > ${parent.type === 'suite' ? parent.fullName : name}`;
      }),
    );
    const reason = reasonFor(this.vitest.getProvidedContext().serverUrl);
    this.vitest.logger.log(`Left out ${omitted.length} tests. ${reason}\n${[...suites].join('\n')}\n`);

    if (process.env.CYCLONE_TEST_ALL) {
      this.vitest.logger.error('CYCLONE_TEST_ALL is set, so no test may be left out.');
      process.exitCode = 1;
    }
  }
}

function reasonFor(serverUrl: string | undefined) {
  if (!serverUrl) {
    return (
      'This run used the embedded database, and they need a server with several connections. ' +
      'Install PostgreSQL or set DATABASE_URL to run them.'
    );
  }
  const lacks = [
    process.env.CYCLONE_TEST_ADMIN_URL && 'a role that may create a schema',
    process.env.CYCLONE_TEST_POOLED && 'a connection with no pooler',
    'a program that is not installed',
  ];
  return `They need ${lacks.filter(Boolean).join(', or ')}.`;
}
