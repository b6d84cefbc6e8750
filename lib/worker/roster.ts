export const NO_PLACE = -1;

export interface Member {
  /** Its index in the one roster that it can be on. */
  place: number;
}

/**
 * A set, in no order, for members that come and go by the thousand. Each table that a `Set` outgrows points to the
 * next, so one that has reached the old generation would keep every later member alive until a full collection.
 */
export class Roster<T extends Member> {
  readonly #members: T[] = [];

  get size(): number {
    return this.#members.length;
  }

  has(member: T): boolean {
    return member.place !== NO_PLACE;
  }

  add(member: T): void {
    member.place = this.#members.push(member) - 1;
  }

  delete(member: T): boolean {
    if (!this.has(member)) return false;
    const last = this.#members.pop()!;
    if (last !== member) this.#members[(last.place = member.place)] = last;
    member.place = NO_PLACE;
    return true;
  }

  /** A copy, so that members may leave while it is read. */
  list(): T[] {
    return [...this.#members];
  }
}
