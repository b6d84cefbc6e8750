import type { Command } from 'commander';
import { toMermaid } from '../../../lib/graph/mermaid.js';
import { withEngine } from '../connect.js';
import { answer } from '../output.js';

export function addGraph(program: Command): void {
  program
    .command('graph <run-or-workflow>')
    .description("print a run's graph, or a workflow's current one, as Mermaid")
    .action(async (subject: string, _, command: Command) => {
      const { readGraph } = await import('../read-graph.js');
      const graph = await withEngine(command, (engine) => readGraph(engine, subject));
      const mermaid = toMermaid(graph);
      answer(command, { name: graph.name, defVersion: graph.defVersion, mermaid }, () => mermaid.split('\n'));
    });
}
