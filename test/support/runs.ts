import type { RunHandle } from '../../src/index.js';

export const allFinished = (runs: RunHandle[]) => Promise.all(runs.map((run) => run.finished()));

export const range = (length: number) => Array.from({ length }, (_, index) => index);
