import type { Session } from './session.js';

/** By kind, the names of the schedules that make work of it. */
export function schedulesByKind(_session: Session): Promise<Map<string, string[]>> {
  return Promise.resolve(new Map());
}
