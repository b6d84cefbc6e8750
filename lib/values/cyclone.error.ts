const BRAND = Symbol.for('nestjs-cyclone.error');

function ownBrand(prototype: object): unknown {
  return Object.getOwnPropertyDescriptor(prototype, BRAND)?.value;
}

/**
 * Marks one of Cyclone's own error classes, so that its twin in the other build recognises it, and a
 * minifier cannot rename it.
 */
export function brand(errorClass: { readonly prototype: Error }, name: string): void {
  Object.defineProperty(errorClass.prototype, BRAND, { value: name });
  Object.defineProperty(errorClass, 'name', { value: name });
}

/**
 * The base of every error that Cyclone throws. `code` is stable; messages may change.
 *
 * @example
 * if (error instanceof CycloneError && error.code === 'RUN_NOT_FOUND') throw new NotFoundException();
 */
export class CycloneError extends Error {
  static {
    brand(this, 'CycloneError');
  }

  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }

  /** One process may load both the ESM and the CommonJS build, and so two copies of each class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    const wanted = ownBrand(this.prototype);
    let link = value;
    while (typeof link === 'object' && link !== null) {
      link = Object.getPrototypeOf(link);
      if (link === this.prototype) return true;
      if (wanted !== undefined && link && ownBrand(link) === wanted) return true;
    }
    return false;
  }
}
