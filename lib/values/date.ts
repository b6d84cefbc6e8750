/** A stored time, in milliseconds, as the client gives it out. */
export function toDate(time: number | null | undefined): Date | null {
  return time === null || time === undefined ? null : new Date(time);
}
