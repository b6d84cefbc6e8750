export type { EmbeddedDatabase } from '../../lib/store/connection/embedded-database.js';
export { embedded, type Embedded, type EmbeddedOptions } from './embedded.js';
