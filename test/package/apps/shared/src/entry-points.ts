// Has the compiler check the declarations that the app itself does not import.
export type * as embedded from 'nestjs-cyclone/embedded';
export type * as testing from 'nestjs-cyclone/testing';
