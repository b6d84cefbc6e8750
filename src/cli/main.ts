#!/usr/bin/env node
import module from 'node:module';
import { reportFailure } from './exit.js';
import { ignoreClosedPipes } from './output.js';
import { createProgram } from './program.js';

// From Node 22.8, later commands load the engine and the driver without compiling them.
(module as { enableCompileCache?: () => unknown }).enableCompileCache?.();
ignoreClosedPipes();
createProgram().parseAsync().catch(reportFailure);
