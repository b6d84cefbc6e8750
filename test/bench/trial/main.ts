// The process of one trial. It sends its parent a measurement, or fails, which voids the trial.
import { Driver } from './driver.js';
import { followParent, sendAndExit } from './program.js';
import { openSubject } from './subject.js';
import { trialOfThisProcess } from './trial.js';

followParent();
const trial = trialOfThisProcess();
const driver = new Driver(trial, await openSubject(trial));
sendAndExit({ measurement: await driver.measure() });
