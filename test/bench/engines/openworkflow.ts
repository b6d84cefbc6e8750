import { OpenWorkflow } from 'openworkflow';
import { BackendPostgres } from 'openworkflow/postgres';
import { countRows, hasRows, type OpenEngine } from '../engine.js';
import { layersOf, range, type Job } from '../work.js';

const RUNS = 'openworkflow.workflow_runs';

/** A run may have 1,000 steps, so a wider layer is shared among child runs of this many. */
const STEPS_PER_CHILD = 500;

const open: OpenEngine = async ({ url, work, sql, handle }) => {
  const backend = await BackendPostgres.connect(url);
  const client = new OpenWorkflow({ backend });
  const layers = work.graph && layersOf(work.graph);

  const workflow = client.defineWorkflow<{ job: Job; layers?: number[] }, void>(
    { name: 'run' },
    async ({ input, step }): Promise<void> => {
      const { job } = input;
      if (!input.layers) return handle(job);
      for (const [layer, width] of input.layers.entries()) {
        const node = (n: number) => step.run({ name: `${layer}-${n}` }, () => handle(job));
        const child = (n: number) =>
          step.runWorkflow(
            { name: 'run' },
            { job, layers: [Math.min(STEPS_PER_CHILD, width - n * STEPS_PER_CHILD)] },
            { name: `${layer}-${n}` },
          );
        const children = Math.ceil(width / STEPS_PER_CHILD);
        await Promise.all(children > 1 ? range(children).map(child) : range(width).map(node));
      }
    },
  );
  const worker = client.newWorker({ concurrency: 64 });
  const submit = (job: Job) => workflow.run({ job, layers });

  return {
    submit,
    submitMany: (jobs) => Promise.all(jobs.map(submit)),
    startWorker: () => worker.start(),
    stored: () => countRows(sql, RUNS),
    busy: () => hasRows(sql, `${RUNS} WHERE status IN ('pending', 'running', 'sleeping')`),
    async stop() {
      await worker.stop();
      await backend.stop();
    },
  };
};

export default open;
