import { Module } from '@nestjs/common';
import { Files } from './files.steps.js';
import { IndexFolder } from './index-folder.workflow.js';

@Module({ providers: [Files, IndexFolder] })
export class IndexerModule {}
