import { core } from './core.js';
import { keyed } from './keyed.js';
import { operators } from './operators.js';
import { wide } from './wide.js';
import type { Workload } from './workload.js';

export const GROUPS: Record<string, Workload[]> = { core, keyed, wide, operators };

const ALL = Object.values(GROUPS).flat();

/** The workloads that a list of workload and group names stands for. */
export function select(names: string[]): Workload[] {
  const chosen = names.flatMap((name) => {
    const found = name === 'all' ? ALL : (GROUPS[name] ?? ALL.filter((workload) => workload.name === name));
    if (found.length > 0) return found;
    const known = ['all', ...Object.keys(GROUPS), ...ALL.map((workload) => workload.name)];
    throw new Error(`There is no workload "${name}". Choose from: ${known.join(', ')}.`);
  });
  return [...new Set(chosen)];
}

/** The workloads that these are judged against, where not among them already, for Cyclone alone. */
export function baselinesOf(workloads: Workload[]): Workload[] {
  const names = workloads.flatMap(({ target }) => {
    if (target && 'ofWorkload' in target) return [target.ofWorkload];
    return target && 'of' in target && target.of === 'ideal' ? ['drain'] : [];
  });
  return select(names)
    .filter((baseline) => !workloads.includes(baseline))
    .map((baseline) => ({ ...baseline, sizes: { cyclone: baseline.sizes.cyclone } }));
}

/** A workload with less, or more, to do. Once it is down to one run, a fan-out gets narrower. */
export function scaled(
  workload: Workload,
  size: number,
  scale: number,
): { workload: Workload; size: number } {
  const { method, work } = workload;
  const result = structuredClone(workload);
  if (work?.graph?.shape === 'fan-out' && size * scale < 1) {
    result.work = { ...work, graph: { ...work.graph, nodes: Math.ceil(work.graph.nodes * size * scale) } };
  }
  if (method.type === 'drain' && method.clutter && 'jobs' in method.clutter) {
    result.method = {
      ...method,
      clutter: { ...method.clutter, jobs: Math.ceil(method.clutter.jobs * scale) },
    };
  }
  return { workload: result, size: Math.ceil(size * scale) };
}
