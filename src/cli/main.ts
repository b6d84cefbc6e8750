#!/usr/bin/env node
import { enableCompileCache } from 'node:module';
import { reportFailure } from './exit.js';
import { ignoreClosedPipes } from './output.js';
import { createProgram } from './program.js';

// Later commands load the engine and the driver without compiling them.
enableCompileCache();
ignoreClosedPipes();
createProgram().parseAsync().catch(reportFailure);
