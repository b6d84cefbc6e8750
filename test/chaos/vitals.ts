import { setTimeout as pause } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { CycloneClient } from 'nestjs-cyclone';
import { Plain } from './mix.js';

export interface Vitals {
  /** Bytes in use after a full collection, on and off the JavaScript heap. */
  heap: number;
  rss: number;
  /** Milliseconds from an enqueue to its result. */
  latencies: number[];
}

/** Prints a line of vitals at each interval. With a client, it also times a few jobs a second. */
export async function reportVitals(interval: number, cyclone?: CycloneClient): Promise<never> {
  setFlagsFromString('--expose-gc');
  const collect: () => void = runInNewContext('gc');
  for (let due = performance.now() + interval; ; due += interval) {
    const latencies: number[] = [];
    while (performance.now() < due) {
      await pause(200, undefined, { ref: false });
      if (!cyclone) continue;
      const start = performance.now();
      await (await cyclone.enqueue(Plain, { token: '', index: 0 })).result();
      latencies.push(performance.now() - start);
    }
    collect();
    const { heapUsed, external, rss } = process.memoryUsage();
    console.log(`vitals ${JSON.stringify({ heap: heapUsed + external, rss, latencies } satisfies Vitals)}`);
  }
}
