import type { OpenEngine } from '../engine.js';
import openDbos from './dbos.js';

const open: OpenEngine = (setup) => openDbos(setup, true);

export default open;
