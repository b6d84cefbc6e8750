import { join, stepOf, Workflow, type NodeRef, type WorkflowBuilder } from 'nestjs-cyclone';
import { Files, type Report } from './files.steps.js';

@Workflow('index-folder')
export class IndexFolder {
  define(w: WorkflowBuilder<string>): NodeRef<Report> {
    const paths = w.step('list', stepOf(Files, 'list'), w.input);
    const entries = w.forEach('index', paths, stepOf(Files, 'index'), {
      input: (path) => ({ folder: w.input, path }),
      onItemFailure: 'continue',
    });
    return w.step('report', stepOf(Files, 'report'), join(paths, entries));
  }
}
