#!/usr/bin/env node
import { reportFailure } from './exit.js';
import { ignoreClosedPipes } from './output.js';
import { createProgram } from './program.js';

ignoreClosedPipes();
createProgram().parseAsync().catch(reportFailure);
