import * as fc from 'fast-check';

const text = fc.oneof(
  fc.string(),
  fc.constantFrom('$cy', '"$cy"', '__proto__', 'toJSON', 'a\0', '\ud83d', '\udc00x', '😀', '\\u0000'),
);

/** Any value that a payload may hold. */
export const { value: storable } = fc.letrec<{ value: unknown }>((tie) => ({
  value: fc.oneof(
    { depthSize: 'small' },
    fc.oneof(
      text,
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.bigInt(),
      fc.date({ noInvalidDate: true }),
      fc.constantFrom(null, true, -0, undefined),
    ),
    fc.array(tie('value'), { maxLength: 4 }),
    fc
      .array(fc.tuple(text, tie('value')), { maxLength: 4 })
      .map((fields) => Object.fromEntries(fields.filter(([, field]) => field !== undefined))),
  ),
}));
