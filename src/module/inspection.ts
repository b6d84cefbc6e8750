const INSPECTING = Symbol.for('nestjs-cyclone.inspect');

/** Whether apps in this process boot only to be read: the registry fills, and nothing connects or starts. */
export function isInspecting(): boolean {
  return Reflect.get(globalThis, INSPECTING) === true;
}

/** Turns inspection on or off for every copy of Cyclone in this process. */
export function setInspecting(inspecting: boolean): void {
  Reflect.set(globalThis, INSPECTING, inspecting);
}
