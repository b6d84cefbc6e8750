// scripts/page.js makes this module from ./page. As code, it reaches both builds and any app's bundle.

/** The text of each file of the built page, by name. */
export declare const assets: Readonly<Record<string, string>>;
