export type { EmbeddedDatabase } from '../../lib/store/embedded-database.js';
export { embedded, type Embedded, type EmbeddedOptions } from './embedded.js';
