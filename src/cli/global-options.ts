/** The options that every command takes. */
export interface GlobalOptions {
  readonly database?: string;
  readonly schema?: string;
  readonly json?: boolean;
}
